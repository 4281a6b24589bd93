"""Readings and weather forecasts, in and out."""
