"""Registering the frames of a stack, by measuring links between frames and solving for all positions."""
