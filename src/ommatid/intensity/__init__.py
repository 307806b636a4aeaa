"""The one place where stored pixel values become a network's inputs."""
