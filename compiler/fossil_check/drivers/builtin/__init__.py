"""The built-in compiler's code, launched as its ABI says."""
