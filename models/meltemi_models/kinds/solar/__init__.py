"""Solar power: the panel, the default model and the baseline."""
