"""Training image operators: from pairs, from strokes, or from noisy images alone."""
