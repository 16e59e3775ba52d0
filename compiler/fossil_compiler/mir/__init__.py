"""The machine IR."""
