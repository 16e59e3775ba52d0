"""Public shader sets, pinned and downloaded on request."""
