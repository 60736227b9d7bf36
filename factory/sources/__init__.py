"""One reader per layout of users' data."""
