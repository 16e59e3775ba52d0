"""Instructions that reach memory and images."""
