"""Why one shader changed: compile it again on both sides, and compare what the compilers show."""

from fossil.analysis.explain.recompile import assembly_diffs

__all__ = ["assembly_diffs"]
