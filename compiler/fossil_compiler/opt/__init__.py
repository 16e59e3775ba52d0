"""Optimisation and lowering passes on the IR."""
