"""Loss terms, in plain torch."""
