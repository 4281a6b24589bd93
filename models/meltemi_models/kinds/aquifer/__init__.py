"""The default model and the baseline for the head in a well."""
