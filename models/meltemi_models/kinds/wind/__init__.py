"""The default model and the baseline for wind power."""
