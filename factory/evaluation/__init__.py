"""What a model trained on a data set scores on real frames, and whether that is good enough to publish."""
