"""From a module to the IR of one entry point."""

from math import prod

from fossil_compiler.abi.waves import choose_wave_size
from fossil_compiler.front.executor import HANDLERS, Executor
from fossil_compiler.front.float_modes import apply_controls, instruction_flags
from fossil_compiler.front.instructions import composites
from fossil_compiler.front.instructions.stage_io import write_outputs
from fossil_compiler.front.instructions.storage import Globals
from fossil_compiler.front.validator.validation import Validator, embedded, refuse_unknown
from fossil_compiler.front.values.context import Context, Handler, Value
from fossil_compiler.front.values.supported import require_supported
from fossil_compiler.interface import Launch
from fossil_compiler.ir.dependence import Dependence
from fossil_compiler.ir.nodes import Function, Node, walk
from fossil_compiler.ir.opcodes import CONST
from fossil_compiler.ir.variables import export_escaping
from fossil_compiler.isa.targets import Target
from fossil_compiler.opt.dead import remove_dead
from fossil_compiler.options import Options
from fossil_spirv import enums
from fossil_spirv.errors import InvalidSpirv, Malformed, Unsupported
from fossil_spirv.pipeline import Shader
from fossil_spirv.reader import Instruction, Words, read

MAX_INVOCATIONS = 1024

_WORKGROUP_SIZE = (25,)  # the BuiltIn decoration's operand
_KEEP_HELPERS = ("RequireFullQuadsKHR", "MaximallyReconvergesKHR")


def translate(shader: Shader, target: Target, options: Options) -> Function:
    if shader.stage not in ("vs", "fs", "cs"):
        raise Unsupported(f"the {shader.stage} stage")
    module = read(shader.spirv)
    entry = module.entry_point(shader.entry, shader.stage)
    refuse_unknown(module, entry.function)
    function = Function(shader.stage, [], Launch(shader.stage), target=target)
    modes = module.modes.get(entry.function, [])
    if any(name == "Xfb" for name, _ in modes):
        raise Unsupported("transform feedback (Xfb)")
    apply_controls(function, modes)
    function.full_quads = shader.stage == "fs" and any(name in _KEEP_HELPERS for name, _ in modes)
    t = Context(module, function, options)
    validator, executor, variables = Validator(t), Executor(t), Globals(t)
    handlers = _declaration_handlers(shader, variables)
    for declaration in module.declarations:  # the check of one may need the value of an earlier one
        validator.declaration(declaration)
        if declaration.op == "ExtInst" and (imported := module.imports.get(declaration.operands[0])):
            raise Unsupported(f"the instruction set {imported} outside a function")
        executor.execute([declaration], handlers)
    t.declared.finish()
    validator.functions(entry.function)
    t.usage.scan(entry.function)
    if shader.stage == "cs":
        function.launch.workgroup_size = _workgroup_size(t, modes, entry.function)
    choose_wave_size(function, options, shader.subgroup_size)
    variables.bind(t.usage.written[entry.function])
    variables.clear_shared_memory()
    t.b.exact = variables.has_invariants()
    executor.prepare(instruction_flags(t, modes))
    t.b.note_controls()
    returns = executor.run_function(entry.function)
    invariants = write_outputs(t, variables.outputs()) if returns else []
    t.b.finish()
    t.values.deferred.clear()  # with no cycle left, all of this is freed without the collector
    export_escaping(function)
    remove_dead(function)
    if invariants:
        _mark_precise(function, invariants)
    return function


def _workgroup_size(t: Context, modes: list[tuple[str, Words]], entry: int) -> tuple[int, int, int]:
    """A constant that is decorated as WorkgroupSize overrides the execution mode."""
    sizes = [operands for name, operands in modes if name == "LocalSize"]
    try:
        sizes += [tuple(map(t.constant, operands)) for name, operands in modes if name == "LocalSizeId"]
    except Malformed as error:
        raise InvalidSpirv(f"the workgroup size of the entry point %{entry}: {error}") from None
    for key, found in t.module.decorations.items():
        if found.get("BuiltIn") == _WORKGROUP_SIZE and key in t.values and t.types[key].kind == "Vector":
            sizes.append(tuple(int(node.attr) for node in t.values[key] if node.op is CONST))
    if not sizes or len(sizes[-1]) != 3:
        raise InvalidSpirv(f"the entry point %{entry} has no valid workgroup size")
    x, y, z = sizes[-1]
    if not prod((x, y, z)):
        raise InvalidSpirv(f"the workgroup of the entry point %{entry} is empty: {x}x{y}x{z}")
    if prod((x, y, z)) > MAX_INVOCATIONS:
        raise Unsupported(f"a workgroup of {x}x{y}x{z}, more than {MAX_INVOCATIONS} invocations")
    return x, y, z


def _declare_type(t: Context, instruction: Instruction) -> None:
    length = t.constant(instruction.operands[1]) if instruction.op == "TypeArray" else 0
    t.declared.declare(instruction, length)
    if instruction.result:
        require_supported(t.declared[instruction.result])


def _spec_constant_op(t: Context, instruction: Instruction) -> Value | None:
    inner = embedded(instruction)
    return HANDLERS[inner.op](t, inner)


def _null(t: Context, instruction: Instruction) -> Value:
    return [t.b.const(0, scalar.bits) for scalar in t.types[instruction.result].scalars()]


_TYPES = {op: _declare_type for op in enums.OPCODES.values() if op.startswith("Type")}


def _declaration_handlers(shader: Shader, variables: Globals) -> dict[str, Handler]:
    def scalar(t: Context, instruction: Instruction) -> Value:
        type, op = t.types[instruction.result], instruction.op
        words = instruction.operands if op.endswith("Constant") else (op.endswith("True"),)
        pattern = sum(word << 32 * index for index, word in enumerate(words))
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
        "ConstantNull": _null,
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
