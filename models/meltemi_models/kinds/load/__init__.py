"""The default model and the baseline for electric load."""
