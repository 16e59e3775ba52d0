"""From SPIR-V to the IR."""
