"""Image similarity and detection scores."""
