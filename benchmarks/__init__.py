"""Measurements of the product against published methods. Run each with `python -m benchmarks.NAME`."""
