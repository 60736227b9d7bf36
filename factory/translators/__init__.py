"""The generators that turn a labelled image into the sensor's view of it."""
