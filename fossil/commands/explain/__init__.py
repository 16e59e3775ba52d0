"""Looking at the code: one shader's changes, a whole comparison's opcodes, or a pattern across a corpus."""
