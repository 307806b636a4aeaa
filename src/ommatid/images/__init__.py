"""Images in memory and on the disk, as stacks of frames that are read a block at a time. This knows no file formats."""
