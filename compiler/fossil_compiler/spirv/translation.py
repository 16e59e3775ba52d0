"""From a module to the IR of one entry point."""

from dataclasses import replace
from math import prod

from fossil_compiler.errors import InternalError, InvalidSpirv, Unsupported
from fossil_compiler.interface import Launch, Shader
from fossil_compiler.ir.dependence import Dependence
from fossil_compiler.ir.nodes import Function, Node, walk
from fossil_compiler.ir.validate import check_widths
from fossil_compiler.ir.variables import export_escaping
from fossil_compiler.isa.targets import Target
from fossil_compiler.opt.dead import remove_dead
from fossil_compiler.options import Options
from fossil_compiler.spirv import composites, enums
from fossil_compiler.spirv.context import Context, Handler, Value
from fossil_compiler.spirv.executor import HANDLERS, MALFORMED, Executor, unsupported
from fossil_compiler.spirv.reader import Instruction, Words, name_of, read
from fossil_compiler.spirv.stage_io import write_outputs
from fossil_compiler.spirv.storage import Globals
from fossil_compiler.spirv.types import declare_type
from fossil_compiler.spirv.usage import Usage

MAX_INVOCATIONS = 1024

_FLOAT_MODES: dict[str, dict[str, str | bool]] = {
    "DenormPreserve": {"denormals": "preserve"},
    "DenormFlushToZero": {"denormals": "flush"},
    "SignedZeroInfNanPreserve": {"preserve_special": True},
    "RoundingModeRTE": {"rounding": "rtne"},
    "RoundingModeRTZ": {"rounding": "rtz"},
}
_UNSUPPORTED_MODES = ("Xfb", "PostDepthCoverage")
_WORKGROUP_SIZE = (25,)  # the BuiltIn decoration's operand
_FOLDABLE = HANDLERS.keys() - {"Variable", "Load", "Store", "ExtInst"}


def translate(shader: Shader, target: Target, options: Options) -> Function:
    if shader.stage not in ("vs", "fs", "cs"):
        raise Unsupported(f"the {shader.stage} stage")
    module = read(shader.spirv)
    entry = module.entry_point(shader.entry, shader.stage)
    function = Function(shader.stage, [], Launch(shader.stage), target=target)
    modes = module.modes.get(entry.function, [])
    _apply_modes(function, modes)
    usage = Usage(module)
    usage.scan(entry.function)
    t = Context(module, function, options, usage)
    executor, variables = Executor(t), Globals(t)
    executor.execute(module.declarations, _declaration_handlers(shader, variables))
    if shader.stage == "cs":
        function.launch.workgroup_size = _workgroup_size(t, modes, entry.function)
    variables.bind(usage.written[entry.function])
    variables.clear_shared_memory()
    t.b.exact = variables.has_invariants()
    executor.prepare()
    returns = executor.run_function(entry.function)
    try:
        invariants = write_outputs(t, variables.outputs()) if returns else []
        t.b.finish()
        export_escaping(function)
        remove_dead(function)
        check_widths(function)
    except (InternalError, *MALFORMED) as error:
        raise InvalidSpirv(f"types do not agree in function %{entry.function} or its callees") from error
    if invariants:
        _mark_precise(function, invariants)
    return function


def _apply_modes(function: Function, modes: list[tuple[str, Words]]) -> None:
    for name, operands in modes:
        if name in _UNSUPPORTED_MODES:
            raise Unsupported(f"the execution mode {name}")
        if name == "FPFastMathDefault":
            raise Unsupported("FloatControls2")
        if name in _FLOAT_MODES and operands in ((16,), (32,)):
            field = f"float{operands[0]}"
            setattr(function, field, replace(getattr(function, field), **_FLOAT_MODES[name]))


def _workgroup_size(t: Context, modes: list[tuple[str, Words]], entry: int) -> tuple[int, int, int]:
    """A constant that is decorated as WorkgroupSize overrides the execution mode."""
    try:
        sizes = [operands for name, operands in modes if name == "LocalSize"]
        sizes += [tuple(map(t.constant, operands)) for name, operands in modes if name == "LocalSizeId"]
        for key, found in t.module.decorations.items():
            if found.get("BuiltIn") == _WORKGROUP_SIZE and t.types[key].kind == "Vector":
                sizes.append(tuple(int(node.attr) for node in t.values[key]))
        x, y, z = sizes[-1]
    except (LookupError, ValueError, TypeError, AttributeError):
        raise InvalidSpirv(f"the entry point %{entry} has no valid workgroup size") from None
    if not prod((x, y, z)):
        raise InvalidSpirv(f"the workgroup of the entry point %{entry} is empty: {x}x{y}x{z}")
    if prod((x, y, z)) > MAX_INVOCATIONS:
        raise Unsupported(f"a workgroup of {x}x{y}x{z}, more than {MAX_INVOCATIONS} invocations")
    return x, y, z


def _declare_type(t: Context, instruction: Instruction) -> None:
    length = t.constant(instruction.operands[1]) if instruction.op == "TypeArray" else 0
    t.types[instruction.result] = declare_type(t.module, instruction, t.types, length)


def _spec_constant_op(t: Context, instruction: Instruction) -> Value | None:
    op = name_of(enums.OPCODES, instruction.operands[0])
    if op not in _FOLDABLE:
        raise unsupported(op)
    return HANDLERS[op](t, instruction._replace(op=op, operands=instruction.operands[1:]))


_TYPES = {op: _declare_type for op in enums.OPCODES.values() if op.startswith("Type")}


def _declaration_handlers(shader: Shader, variables: Globals) -> dict[str, Handler]:
    def scalar(t: Context, instruction: Instruction) -> Value:
        type, op = t.types[instruction.type], instruction.op
        pattern = instruction.operands[0] if op.endswith("Constant") else int(op.endswith("True"))
        if op.startswith("Spec"):
            given = shader.specialization.get(t.decorations(instruction.result).get("SpecId", (-1,))[0])
            if given is not None:
                pattern = int(any(given)) if type.width == 1 else int.from_bytes(given, "little")
        return [t.b.const(pattern & (1 << type.width) - 1, type.bits)]

    scalars = ("Constant", "ConstantTrue", "ConstantFalse")
    return {
        **_TYPES,
        **{prefix + op: scalar for op in scalars for prefix in ("", "Spec")},
        "ConstantComposite": composites.construct,
        "SpecConstantComposite": composites.construct,
        "ConstantCompositeReplicateEXT": composites.replicate,
        "SpecConstantCompositeReplicateEXT": composites.replicate,
        "ConstantNull": lambda t, i: [t.b.const(0, part.bits) for part in t.types[i.type].scalars()],
        "SpecConstantOp": _spec_constant_op,
        "Undef": HANDLERS["Undef"],
        "Variable": lambda t, instruction: variables.declare(instruction),
    }


def _mark_precise(function: Function, outputs: list[Node]) -> None:
    """An invariant output must come out the same in every shader that computes it the same way."""
    dependence = Dependence(function)
    stores: dict[int, list[Node]] = {}
    for node in walk(function.body):
        if node.op.name == "store_local":
            stores.setdefault(node.attr.variable, []).append(node)
    for node in walk(function.body):
        if node.op.name == "load_local":
            dependence.needs[node] = [*node.args, *stores.get(node.attr.variable, ())]
    for node in dependence.closure(outputs):
        if node.args and node.op.pure:
            node.precise, node.relaxed = True, False
