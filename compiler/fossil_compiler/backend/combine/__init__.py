"""Combines floating-point instructions, on SSA machine IR. docs/compiler/floating-point.md has the rules."""

from fossil_compiler.backend.combine import mad, minmax, mix, modifiers, signs
from fossil_compiler.backend.combine.graph import Graph
from fossil_compiler.mir.model import Program


def combine(program: Program) -> None:
    """Each step builds on the one before: a mad takes over its add's modifiers, a mix takes over a mad."""
    graph, options = Graph(program), program.options
    if options.modifiers:
        modifiers.fold_into_sources(graph)
        modifiers.fold_into_results(graph)
    minmax.merge(graph)
    mad.fuse(graph)
    if options.mad_mix:
        mix.absorb_conversions(graph)
    if options.modifiers:
        modifiers.fold_leftovers(graph)
    signs.simplify(graph)
    mad.choose_literal_forms(graph)
    graph.sweep()
