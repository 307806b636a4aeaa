"""Registering the frames of files, and writing them aligned."""
