"""How far made images are from real ones, without labels."""
