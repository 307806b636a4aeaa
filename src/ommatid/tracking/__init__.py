"""Following objects through a time-lapse. This knows no networks.

Each frame's objects are reduced to `detections`. `linking` then chooses `events` between the frames, under a
`likelihood` that it learns from the movie itself. `mending` repairs the segmentation where the events show it to be
wrong. `following` does all that in turn, and gives `tracks`.
"""
