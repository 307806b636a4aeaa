"""Reading and writing OME-Zarr and plain Zarr arrays."""
