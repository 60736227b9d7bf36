"""SAR to optical."""
