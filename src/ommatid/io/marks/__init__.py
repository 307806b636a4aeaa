"""The boxes and outlines that labelling tools read and write."""
