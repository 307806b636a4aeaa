"""Segment, count, clean and align images, with tiny networks that learn from a few strokes or examples."""

import lazy_loader

__version__ = "0.3.0"

# The names in __init__.pyi are imported on first use, so that the command starts fast.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
