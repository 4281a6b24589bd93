"""The log of who changed what, and of what the worker did."""
