"""Numba tools for all folders. Importing any of them imports Numba."""
