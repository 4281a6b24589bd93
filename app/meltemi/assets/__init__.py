"""The things that are forecast, and their settings."""
