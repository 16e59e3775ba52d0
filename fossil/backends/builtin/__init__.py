"""The built-in compiler as a back end."""
