"""Infrared small targets."""
