"""LLVM's llc as a back end."""
