"""Shader corpora: Fossilize archives, loose files and the bundled applications."""
