"""Comparisons of two runs, and every way to show one."""
