"""Planning, writing, publishing and checking releases."""
