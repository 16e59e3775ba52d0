"""What those translations share: their state, and ways to build common values."""
