"""The image formats, with one module or folder for each."""
