"""A compiler from SPIR-V to AMD GCN and RDNA machine code."""
