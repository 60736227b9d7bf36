"""The models that measure a data set: they learn from samples, and predict in the label model's terms."""
