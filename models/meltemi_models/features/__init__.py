"""Inputs that several methods share."""
