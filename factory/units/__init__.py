"""Units of work, one shard each: which are due, doing one, and the index of those done."""
