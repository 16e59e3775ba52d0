"""Instruction selection: from the IR to machine IR."""
