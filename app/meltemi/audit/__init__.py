"""Reading the log of events, as far as a key may see it."""
