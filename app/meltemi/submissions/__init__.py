"""Delivery days as they were sent to the market."""
