"""What a person looks at after a run: an overlay of each image, the checks of quality, and the page with the answer."""
