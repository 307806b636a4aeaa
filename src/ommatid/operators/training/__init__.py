"""Learning an operator from pairs. A `session.Session` does it step by step, and `train.train` in one call."""
