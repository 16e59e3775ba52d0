"""From two runs to their comparison, and to what it left out."""
