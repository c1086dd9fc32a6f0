"""One script per published figure. Run each from the repository's root: `python -m experiments.NAME`."""
