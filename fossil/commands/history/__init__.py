"""Commands over a range of commits: a block for each, the first bad one, and their messages."""
