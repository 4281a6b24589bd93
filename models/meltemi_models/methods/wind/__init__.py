"""Published methods for wind power."""
