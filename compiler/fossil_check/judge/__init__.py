"""Comparing what the machine code did with what the SPIR-V means."""
