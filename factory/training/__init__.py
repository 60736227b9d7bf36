"""One training loop, and the methods that it runs."""
