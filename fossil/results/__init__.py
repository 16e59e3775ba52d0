"""A run's rows, their file, and the result files of other tools."""
