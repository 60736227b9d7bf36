"""Meshes to infrared."""
