"""Statistics: arrays in, results out."""
