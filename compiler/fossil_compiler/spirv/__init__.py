"""Reading SPIR-V and translating it to the IR."""
