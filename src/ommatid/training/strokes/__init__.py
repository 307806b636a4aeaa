"""Learning from brush strokes: a read-out solved on a pretrained cell, and training with that picture as a teacher."""
