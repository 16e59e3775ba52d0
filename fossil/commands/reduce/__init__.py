"""Shrinking one shader while it keeps its fault."""
