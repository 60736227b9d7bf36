"""The per-image steps between a source and a shard."""
