"""What chips, stages, statistics and figures are called. Workers import it, so it needs no pandas."""
