"""Readings and weather runs, their cleaning, and the `History` that methods see."""
