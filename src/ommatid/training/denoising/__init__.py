"""Learning to denoise from noisy images alone. docs/methods/denoising.md has the method."""
