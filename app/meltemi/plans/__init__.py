"""Fuzzy plans. They store nothing, and belong to no asset."""
