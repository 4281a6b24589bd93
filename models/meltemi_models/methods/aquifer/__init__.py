"""Published methods for the head in a well."""
