"""Image operators: learn one from before/after pairs, and apply it to images of any size."""
