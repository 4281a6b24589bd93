"""Methods for electric load."""
