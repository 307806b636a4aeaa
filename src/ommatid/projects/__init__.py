"""A painted project as it lies on the disk. The page changes it, and ``count`` reads it."""
