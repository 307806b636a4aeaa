"""Running one job on many files: claiming their results, resuming, using a cluster, and summing the run up."""
