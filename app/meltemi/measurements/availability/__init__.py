"""Outages and curtailment."""
