"""`verify` and `--verify`."""
