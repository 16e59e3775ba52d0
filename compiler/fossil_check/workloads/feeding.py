"""Fragment workloads whose varyings are a vertex shader's outputs.

A driver that links two stages may move arithmetic between them. Then only the pair as a whole has to mean
what its SPIR-V says.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fossil_check.interpreter import Interpreter, Outcome
from fossil_check.interpreter.datatypes import MatrixLayout
from fossil_check.interpreter.inputs import RASTERISER, RASTERISER_LOCATIONS, varying_key
from fossil_check.interpreter.program import Program, Variable
from fossil_check.interpreter.values import UNDEFINED, Array, Value, to_bits
from fossil_check.workload import WAVE, Fragments, Workload
from fossil_check.workloads.search import LONG_STEPS, Feed, Reference, Trial
from fossil_check.workloads.shaping import Shaper

_LAYER = -1, 0  # a key among the varyings for what is none
_LAYERS = np.uint32(2048)


class Draw(NamedTuple):
    vertices: Trial
    corners: Array  # [vertex, fragment lane]: the lane of the vertex


class VertexFeed:
    """Called with a fragment workload and its attempt. `draws` keeps the vertices of each."""

    def __init__(self, producer: Reference, seed: int, constrain: Feed) -> None:
        self._observer, self._seed, self._constrain = producer.observer, seed, constrain
        program, pipeline = producer.observer.program, producer.observer.pipeline
        self._interpreter = Interpreter(program.shader, pipeline.attributes, program.subgroup_size)
        self.draws: dict[int, Draw] = {}

    def __call__(self, workload: Workload, attempt: int) -> Workload:
        shaper = Shaper(self._interpreter, self._seed + 1, attempt, None, self._observer.pipeline)
        own, workload = (self._constrain(each, attempt) for each in (shaper.workload(), workload))
        workload = _with_resources_of(own, self._interpreter.program, workload)
        own = replace(workload, stage="vs", invocations=own.invocations)
        outcome = self._interpreter.run(own, LONG_STEPS)
        outputs = {
            varying_key(slot) or _LAYER: to_bits(value, 32) if slot.scalar.kind == "float" else value
            for slot, value in self._observer.outputs(outcome)
            if slot.builtin == "Layer" or varying_key(slot)
        }
        corners = _triangles(outcome, list(outputs.values()), shaper.random, shaper.shape.diverges)
        self.draws[attempt] = Draw(Trial(attempt, own, outcome), corners)
        fragments = workload.invocations
        assert isinstance(fragments, Fragments)
        layer = fragments.layer
        if not self._observer.layer_is_view:
            written = outputs.pop(_LAYER, None)
            layer = (
                0 * layer
                if written is None
                else written.unsigned()[0, corners[0]].astype(np.uint32) % _LAYERS
            )
        varyings = {key: bits for key, bits in fragments.varyings.items() if key[0] >= RASTERISER}
        varyings[RASTERISER_LOCATIONS["ViewportIndex"], 0] = np.zeros(corners.shape, np.uint32)
        varyings |= {key: value.centre[0, corners].astype(np.uint32) for key, value in outputs.items()}
        errors = {key: value.error[0, corners] for key, value in outputs.items()}
        return replace(
            workload, invocations=replace(fragments, layer=layer, varyings=varyings, varying_errors=errors)
        )


def _triangles(outcome: Outcome, outputs: list[Value], random: np.random.Generator, diverge: bool) -> Array:
    """A triangle for each quad, of the vertices that have the most defined outputs.

    Its corners come from four neighbouring lanes, which belong to one instance.
    """
    score = outcome.live + sum((value.error[0] < UNDEFINED for value in outputs), np.zeros(WAVE))
    usable = np.flatnonzero(score == score.max())
    first = random.choice(usable, WAVE // 4 if diverge else 1).repeat(1 if diverge else WAVE // 4)
    others = [random.choice(usable[usable // 4 == lane // 4], 2) for lane in first]
    corners = np.vstack([first, np.array(others).T])
    corners[1:, 1::5] = first[1::5]  # where the corners are equal, interpolation adds no error
    return corners.repeat(4, 1)


def _with_resources_of(vertex: Workload, program: Program, fragment: Workload) -> Workload:
    """Memory that both stages declare must suit both, since each leaves noise between its own members."""
    buffers, pushed = vertex.buffers | fragment.buffers, fragment.push_constants
    for variable in program.variables.values():
        if variable.storage == "PushConstant":
            ours, theirs = (np.frombuffer(each, np.uint8) for each in (vertex.push_constants, pushed))
            pushed = _overlaid(theirs, ours, variable).tobytes()
        elif variable.storage in ("Uniform", "StorageBuffer"):
            for key in vertex.buffers.keys() & fragment.buffers.keys():
                if key[:2] == variable.binding:
                    buffers[key] = _overlaid(buffers[key], vertex.buffers[key], variable)
    return replace(
        fragment,
        buffers=buffers,
        push_constants=pushed,
        images=vertex.images | fragment.images,
        texel_buffers=vertex.texel_buffers | fragment.texel_buffers,
        samplers=list(dict.fromkeys(vertex.samplers + fragment.samplers)),
    )


def _overlaid(below: Array, above: Array, variable: Variable) -> Array:
    """`below`, made as long as `above`, with the members of `variable` from `above`."""
    merged = np.concatenate([below, above[len(below) :]])
    offsets = variable.resource.offsets(MatrixLayout())
    for scalar, rows in variable.resource.rows.items():
        places = (offsets[rows][:, None] + np.arange(scalar.bits // 8)).ravel()
        merged[places] = above[places]
    return merged
