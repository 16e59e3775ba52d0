"""Fragment workloads whose varyings are a vertex shader's outputs.

A driver that links two stages may move arithmetic between them. Then only the pair as a whole has to mean
what its SPIR-V says.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from fossil_check.interpreter import Interpreter, Outcome
from fossil_check.interpreter.datatypes import MatrixLayout
from fossil_check.interpreter.inputs import RASTERISER, RASTERISER_LOCATIONS, varying_key
from fossil_check.interpreter.program import Program, Variable
from fossil_check.interpreter.values import UNDEFINED, Array, Value, to_bits
from fossil_check.workload import WAVE, Fragments, Workload
from fossil_check.workloads.observer import Observer
from fossil_check.workloads.shaping import Shaper, shape_for
from fossil_check.workloads.trial import Inputs, Trial

_LAYER = -1, 0  # a key among the varyings for what is none
_LAYERS = np.uint32(2048)


Feed = Callable[[Workload, int], Workload]
"""Changes the workload of an attempt before it runs. It may raise Undecidable."""


class VertexFeed:
    def __init__(self, observer: Observer, seed: int, constrain: Feed) -> None:
        self.observer, self._seed, self._constrain = observer, seed, constrain
        program, pipeline = observer.program, observer.pipeline
        self._interpreter = Interpreter(program.shader, pipeline.attributes, program.subgroup_size)
        self.program = self._interpreter.program

    def with_vertices(self, fragments: Workload, attempt: int) -> Inputs:
        shaper = Shaper(self._interpreter, self._seed + 1, attempt, None, self.observer.pipeline)
        return self._joined(self._constrain(shaper.workload(), attempt), fragments)

    def around(self, fragments: Workload, vertices: Trial, lanes: Array) -> Inputs:
        """Each quad lies on one of these vertices."""
        own = vertices.workload
        fragments = replace(
            fragments,
            images=fragments.images | own.images,
            texel_buffers=fragments.texel_buffers | own.texel_buffers,
        )
        live = vertices.outcome.live
        chosen = np.flatnonzero(lanes & live if (lanes & live).any() else live)
        corners = np.tile(np.resize(chosen, WAVE // 4).repeat(4), (3, 1))
        return replace(self._joined(own, fragments), corners=corners)

    def _joined(self, vertices: Workload, fragments: Workload) -> Inputs:
        workload = _with_resources_of(vertices, self.program, fragments)
        return Inputs(workload, replace(workload, stage="vs", invocations=vertices.invocations))

    def drawn(self, inputs: Inputs, attempt: int, steps: int) -> tuple[Trial, Inputs]:
        """The vertices' trial, and the inputs with triangles and varyings. Raises Undecidable."""
        assert inputs.vertices
        workload, corners = inputs.workload, inputs.corners
        outcome = self._interpreter.run(inputs.vertices, steps)
        outputs = {
            varying_key(slot) or _LAYER: to_bits(value, 32) if slot.scalar.kind == "float" else value
            for slot, value in self.observer.outputs(outcome)
            if slot.builtin == "Layer" or varying_key(slot)
        }
        if corners is None:
            random = np.random.default_rng([self._seed + 1, attempt + 1])
            corners = _triangles(outcome, list(outputs.values()), random, shape_for(attempt).diverges)
        fragments = workload.invocations
        assert isinstance(fragments, Fragments)
        layer = fragments.layer
        if not self.observer.layer_is_view:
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
        fragments = replace(fragments, layer=layer, varyings=varyings, varying_errors=errors)
        fed = replace(inputs, workload=replace(workload, invocations=fragments), corners=corners)
        return Trial(attempt, Inputs(inputs.vertices), outcome), fed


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
    both = vertex.buffers.keys() & fragment.buffers.keys()
    for variable in program.variables.values():
        if variable.storage == "PushConstant":
            ours, theirs = (np.frombuffer(each, np.uint8) for each in (vertex.push_constants, pushed))
            pushed = _overlaid(theirs, ours, variable).tobytes()
        elif variable.storage in ("Uniform", "StorageBuffer"):
            for key in both:
                if key[:2] == variable.binding:
                    buffers[key] = _overlaid(buffers[key], vertex.buffers[key], variable)
    return replace(
        fragment,
        buffers=buffers,
        folds={key: fold for key, fold in (vertex.folds | fragment.folds).items() if key not in both},
        is_folded=vertex.is_folded,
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
