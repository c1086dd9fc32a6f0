"""Selection, campaigns and estimates from human labels."""
