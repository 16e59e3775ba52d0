"""Independent checkers of the compiler's output."""
