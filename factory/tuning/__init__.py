"""What a search of the translator's settings tries, and how it scores a try."""
