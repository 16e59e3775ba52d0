"""From machine IR to bytes and to assembly."""
