"""Any program that prints one JSON object of statistics for an input file."""
