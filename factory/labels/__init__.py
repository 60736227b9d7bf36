"""One label model, and how it follows every change of geometry."""
