"""Labelled data sets for sensors that have none."""
