"""The scalar SSA IR with structured control flow."""
