"""A comparison as text: one module per `--format`."""
