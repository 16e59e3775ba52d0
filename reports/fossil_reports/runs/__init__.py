"""One run: its rows, and what produced them."""
