"""Optimisation and lowering passes on the IR."""

from fossil_compiler.opt.dead import remove_dead
from fossil_compiler.opt.rebuilder import rebuild

__all__ = ["rebuild", "remove_dead"]
