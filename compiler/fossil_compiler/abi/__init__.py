"""The shader ABI: arguments, stage inputs and outputs, and linking."""
