"""The steps of a run, on the driver: each decides what is left to do, and hands that to the engine."""
