"""Regressors that several methods share."""
