"""Opening an input of any kind, and the parts of it that each role in a recipe uses."""

from factory.inputs.source import Source, open_source

__all__ = ["Source", "open_source"]
