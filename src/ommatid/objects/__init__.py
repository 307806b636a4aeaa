"""Numbered objects: separating, measuring, outlining and scoring them, a tile at a time. This knows no networks.

A tile is cut into `fragments`, by `flows`, `basins` or `pieces`. A `labelling` joins those of all tiles into objects.
"""
