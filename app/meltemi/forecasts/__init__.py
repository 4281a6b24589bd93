"""Issuing, storing and serving forecasts."""
