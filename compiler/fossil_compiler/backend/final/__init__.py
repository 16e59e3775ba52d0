"""The passes on code that has its registers."""
