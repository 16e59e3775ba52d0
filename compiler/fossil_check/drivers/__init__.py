"""How each compiler's code is launched."""
