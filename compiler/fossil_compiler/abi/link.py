"""Fits the shaders of a pipeline to each other and to its state."""

from fossil_compiler.abi.inputs import InputLowering
from fossil_compiler.abi.outputs import export_fragment, export_vertex
from fossil_compiler.abi.usage import Outputs, keep_outputs
from fossil_compiler.abi.varyings import plan_varyings
from fossil_compiler.ir.builder import Builder
from fossil_compiler.ir.nodes import Function, Node, walk
from fossil_compiler.opt.rebuilder import rebuild
from fossil_compiler.options import Options
from fossil_spirv.pipeline import Pipeline


def _is_builtin(node: Node, *names: str) -> bool:
    return node.op.name == "builtin" and node.attr[0] in names


def _is_per_sample(node: Node) -> bool:
    return _is_builtin(node, "SampleId", "SamplePosition") or (
        node.op.name == "input" and node.attr.sampling == "sample"
    )


def link(functions: list[Function], pipeline: Pipeline, options: Options) -> None:
    """Drop the outputs that nothing consumes, and give the varyings their slots."""
    stages = {function.stage: function for function in functions}
    vertex, fragment = stages.get("vs"), stages.get("fs")
    if fragment:
        fragment.launch.sample_shading = pipeline.sample_shading or any(
            map(_is_per_sample, walk(fragment.body))
        )
    if vertex:
        vertex.launch.ngg = vertex.target.ngg and (options.ngg or not vertex.target.legacy_vs)
        reads_view = pipeline.multiview is None and any(
            _is_builtin(node, "ViewIndex") for node in walk(vertex.body)
        )
        vertex.launch.multiview = pipeline.multiview or reads_view
    if fragment and pipeline.color_targets is not None:
        channels = {target.location: target.channels for target in pipeline.color_targets}
        keep_outputs(fragment, lambda at, part: isinstance(at, str) or channels.get(at, 0) >> part & 1 == 1)
    varyings = plan_varyings(vertex, fragment, pipeline.linked and options.link, options.d16)
    for function in functions:
        function.launch.varyings = varyings
    if vertex:
        exported = {(each.location, each.component) for each in varyings if each.slot is not None}
        unused = () if pipeline.draws_points else ("PointSize",)
        keep_outputs(
            vertex, lambda at, part: at not in unused if isinstance(at, str) else (at, part) in exported
        )


def lower_interfaces(functions: list[Function], pipeline: Pipeline, options: Options) -> None:
    for function in functions:
        _lower_interface(function, pipeline, options)


def _lower_interface(function: Function, pipeline: Pipeline, options: Options) -> None:
    inputs = InputLowering(function, pipeline, function.target)
    outputs: Outputs = {}

    def collect(b: Builder, node: Node, args: tuple[Node, ...]) -> None:
        if args[0].op.name != "undef":
            outputs[node.attr] = args[0]

    def export(b: Builder) -> None:
        if function.stage == "vs":
            export_vertex(b, outputs)
        elif function.stage == "fs":
            export_fragment(b, outputs, pipeline)

    lower = {
        "input": inputs.input,
        "barycentric": inputs.barycentric,
        "builtin": inputs.builtin,
        "push_constant": inputs.push_constant,
    }
    rebuild(function, options, {**lower, "output": collect}, export)
    function.lowered = True
