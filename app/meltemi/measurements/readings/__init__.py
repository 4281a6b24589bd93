"""Readings as they were sent, and as they are after cleaning."""
