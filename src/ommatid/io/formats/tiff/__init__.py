"""Reading and writing TIFF, whole or a region at a time."""
