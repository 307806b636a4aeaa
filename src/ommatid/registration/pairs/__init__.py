"""Matching two images: the search for a motion, its refinement, and the confidence in it."""
