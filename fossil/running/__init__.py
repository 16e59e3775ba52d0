"""From configurations and a corpus to runs."""
