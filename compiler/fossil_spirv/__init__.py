"""Reading SPIR-V: what the corpora, the compiler and the checker share."""
