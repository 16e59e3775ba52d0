"""Scalar and vector arithmetic, and program control."""
