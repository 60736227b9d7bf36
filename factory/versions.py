"""Kept results are reused only by code that would give the same. Raise a number when a change alters them."""

ROWS = 4  # what a source item becomes
FITS = 1  # what a translator learns, or what its weights mean
DETECTORS = 2  # what a detector learns, or scores
