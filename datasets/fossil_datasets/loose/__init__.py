"""Shaders outside any archive, made into pipelines from what they declare."""
