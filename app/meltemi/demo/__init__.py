"""Synthetic assets to try the service on."""
