"""Training on images that are labelled all over."""
