"""The instruction set: targets, opcodes, encoding and assembly text."""
