"""The judge of compiled code. It knows no compiler's source, and `rev=` never swaps it."""
