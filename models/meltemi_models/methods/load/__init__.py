"""Published methods for electric load."""
