"""Compiled forward and backward passes. Importing this package imports Numba."""
