"""Methods for wind power."""
