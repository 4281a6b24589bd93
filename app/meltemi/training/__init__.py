"""Registered models, their versions, and which one serves."""
