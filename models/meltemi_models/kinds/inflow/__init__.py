"""The default model and the baseline for the flow of a river."""
