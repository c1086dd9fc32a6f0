"""A simulated panel, and the loop run on it."""
