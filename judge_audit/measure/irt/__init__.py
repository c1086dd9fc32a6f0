"""Item response theory: models answer items, and both are placed on one scale."""
