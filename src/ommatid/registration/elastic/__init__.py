"""Elastic registration, which fits a smooth displacement field in addition to a matrix."""
