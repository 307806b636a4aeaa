"""Learning an operator from pairs or strokes: step by step in a `session.Session`, or in one call by `train.train`."""
