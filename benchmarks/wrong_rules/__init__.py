"""Plausible wrong rules, of the kinds that NIR's algebraic pass and ACO's optimiser have had to fix.

They were written without sight of the checker. Do not tune one to what the checker catches.
"""

from . import control, float_controls, floats, integers, resources

RULES = [rule for kind in (integers, floats, float_controls, control, resources) for rule in kind.RULES]
