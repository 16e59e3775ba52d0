"""Totals along many runs."""
