"""The default model and the baseline of each kind of asset."""
