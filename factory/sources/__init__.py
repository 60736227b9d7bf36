"""Users' data, whatever its layout, as a table of items and a reader that turns each into a sample."""

from factory.sources.reader import Fetched, Reader

__all__ = ["Fetched", "Reader"]
