"""The rules of SPIR-V that the translation relies on."""
