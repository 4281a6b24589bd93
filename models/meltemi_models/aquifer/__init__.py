"""Methods for the head in a well."""
