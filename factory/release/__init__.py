"""The format of a release: its manifest, shards and rows."""
