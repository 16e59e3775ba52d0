"""Optimisation and lowering passes on the IR. Each returns at once if it has nothing to do."""
