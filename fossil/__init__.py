"""Compile a shader corpus under two configurations and compare the statistics."""
