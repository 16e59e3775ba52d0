"""The processes that hold compilers, here or on a cluster, and the order of their work."""
