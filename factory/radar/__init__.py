"""Marine radar restoration."""
