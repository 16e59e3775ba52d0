"""The translation of each class of SPIR-V's instructions."""
