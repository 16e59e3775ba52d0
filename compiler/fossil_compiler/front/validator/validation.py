"""Checks a module's operands before translation relies on them, and gives each value its type.

Once these checks pass, any exception other than a `CompileError` is the compiler's own fault.
"""

from collections.abc import Sequence

from fossil_compiler.front.instructions import arithmetic, composites, conversions
from fossil_compiler.front.structure import case_labels
from fossil_compiler.front.validator.dominance import dominator_tree
from fossil_compiler.front.validator.operand_rules import RULES
from fossil_compiler.front.validator.signatures import SIGNATURES, integers
from fossil_compiler.front.values.context import Context
from fossil_spirv import enums
from fossil_spirv.errors import InvalidSpirv, Malformed, Unsupported
from fossil_spirv.operands import SHAPES, ids_among
from fossil_spirv.reader import Block, Definition, Instruction, Module, located
from fossil_spirv.types import Type

_NOTHING = Type("Void", size=0)
_CONSTANT_OPERATIONS = (arithmetic.HANDLERS | composites.HANDLERS | conversions.HANDLERS).keys()


def refuse_unknown(module: Module, entry: int) -> None:
    """What our grammar does not have may change the meaning of what it has."""
    decorations = (*module.decorations.values(), *module.member_decorations.values())
    for kind, names in (
        ("capability", module.capabilities),
        ("execution mode", [name for name, _ in module.modes.get(entry, ())]),
        ("decoration", [name for found in decorations for name in found]),
    ):
        if unknown := next((name for name in names if name.startswith("#")), None):
            raise Unsupported(f"{kind} {unknown[1:]}")


class Validator:
    def __init__(self, t: Context) -> None:
        self._t = t
        self._visible: set[int] = set()  # the values whose definitions dominate this place
        self._called: list[int] = []

    def declaration(self, instruction: Instruction) -> None:
        op, _, _, operands, _ = instruction
        try:
            if op.startswith("Type"):
                ids_among(op, operands)
                if op == "TypeArray":
                    self._types_of(operands[1:])
            else:
                self._instruction(embedded(instruction) if op == "SpecConstantOp" else instruction)
        except Malformed as error:
            raise InvalidSpirv(f"{instruction}: {error}") from None

    def functions(self, entry: int) -> None:
        """Check the entry point and all that it calls."""
        if self._t.module.functions[entry].parameters:
            raise InvalidSpirv(f"the entry point %{entry} has parameters")
        self._called.append(entry)
        checked = set()
        while self._called:
            key = self._called.pop()
            if key not in checked:
                checked.add(key)
                self._function(self._t.module.functions[key])

    def _types_of(self, ids: Sequence[int]) -> list[Type]:
        if not self._visible.issuperset(ids):
            missing = next(key for key in ids if key not in self._visible)
            raise Malformed(f"id %{missing} is not defined for this use")
        return list(map(self._t.types.__getitem__, ids))

    def _instruction(self, instruction: Instruction) -> None:
        t, (op, type_id, key, operands, _) = self._t, instruction
        ids = ids_among(op, operands)
        result = t.declared[type_id] if key else _NOTHING
        if op in SIGNATURES:
            fits = SIGNATURES[op](result, *self._types_of(ids))
        elif op == "FunctionCall":
            fits = self._call(ids[0], result, self._types_of(ids[1:]))
        elif op == "ExtInst":
            fits = not self._is_glsl(ids[0]) or RULES[op](t, instruction, result, self._types_of(ids[1:]))
        else:  # one without a rule has no operand that translation reads, or is refused if control gets there
            fits = op not in RULES or RULES[op](t, instruction, result, self._types_of(ids))
        if not fits:
            raise Malformed("its operands or its result have the wrong type")
        if key:
            t.types[key] = result
            self._visible.add(key)

    def _is_glsl(self, key: int) -> bool:
        if key not in self._t.module.imports:
            raise Malformed(f"id %{key} is no instruction set")
        return self._t.module.imports[key] == "GLSL.std.450"

    def _call(self, key: int, result: Type, arguments: list[Type]) -> bool:
        callee, declared = self._t.module.functions.get(key), self._t.declared
        if callee is None:
            raise Malformed(f"id %{key} is no function")
        self._called.append(key)
        wanted = [declared[each.type].shape for each in (callee.header, *callee.parameters)]
        return wanted == [each.shape for each in (result, *arguments)]

    def _function(self, function: Definition) -> None:
        if not function.blocks:
            raise Unsupported(f"linking (function %{function.header.result} has no body)")
        blocks, entry = function.blocks, next(iter(function.blocks))
        phis = [phi for block in blocks.values() for phi in block.phis]
        selectors = {
            block.terminator.operands[0] for block in blocks.values() if block.terminator.op == "Switch"
        }
        early = [
            each for block in blocks.values() if selectors for each in block.body if each.result in selectors
        ]
        for instruction in (*function.parameters, *phis, *early):  # edges need these types
            with located(instruction):
                self._t.types[instruction.result] = self._t.declared[instruction.type]
        successors = {label: self._successors(block, function) for label, block in blocks.items()}
        children = dominator_tree(entry, successors)
        function.blocks = {label: block for label, block in blocks.items() if label in children}
        self._visible.update([each.result for each in function.parameters])
        pending = [(entry, True)]
        while pending:
            label, entering = pending.pop()
            block = blocks[label]
            if entering:
                self._block(block, function, label == entry)
                for following in successors[label]:
                    self._edge(block, blocks[following])
                pending += [(label, False), *((child, True) for child in children[label])]
            else:
                self._visible.difference_update([each.result for each in (*block.phis, *block.body)])
        self._visible.difference_update([each.result for each in function.parameters])

    def _successors(self, block: Block, function: Definition) -> list[int]:
        end = block.terminator
        if block.merge:
            with located(block.merge):
                ids_among(block.merge.op, block.merge.operands)
        with located(end):
            labels = ids_among(end.op, end.operands)[end.op != "Branch" :] if "Branch" in end.op else []
            if end.op == "Switch":
                selector = self._t.types.get(end.operands[0], _NOTHING)
                if not integers(selector) or selector.size > 1:
                    raise Malformed("its selector is no integer")
                labels = [end.operands[1], *case_labels(end, selector.width).values()]
        for label in labels:
            if label not in function.blocks:
                raise InvalidSpirv(f"{end} leads to %{label}, which is no block of its function")
        return list(dict.fromkeys(labels))

    def _block(self, block: Block, function: Definition, is_first: bool) -> None:
        self._visible.update([phi.result for phi in block.phis])
        instruction = block.terminator
        try:
            for instruction in block.body:
                if instruction.op == "Variable" and (not is_first or _storage(instruction) != "Function"):
                    raise Malformed(
                        "a function's variables are of the Function class, and in its first block"
                    )
                self._instruction(instruction)
            instruction = block.terminator
            self._terminator(instruction, function)
        except Malformed as error:
            raise InvalidSpirv(f"{instruction}: {error}") from None

    def _terminator(self, end: Instruction, function: Definition) -> None:
        if end.op not in ("BranchConditional", "Switch", "ReturnValue"):
            return
        (type,) = self._types_of(end.operands[:1])
        if end.op == "BranchConditional" and type.kind != "Bool":
            raise Malformed("the condition is no boolean")
        if end.op == "ReturnValue" and type.shape != self._t.declared[function.header.type].shape:
            raise Malformed("the value does not have the function's type")
        if end.op == "ReturnValue" and type.storage == "Function":
            raise Malformed("a function cannot return a pointer to a local variable")

    def _edge(self, source: Block, target: Block) -> None:
        types = self._t.types
        for phi in target.phis:
            key = target.source_of(phi, source.label)
            if key not in self._visible or types[key].shape != types[phi.result].shape:
                raise InvalidSpirv(f"{phi} has no value of its type for block %{source.label}")


def _storage(variable: Instruction) -> str | None:
    return enums.STORAGE_CLASSES.get(variable.operands[0])


def embedded(constant: Instruction) -> Instruction:
    """The instruction that an OpSpecConstantOp holds."""
    op = enums.OPCODES.get(constant.operands[0], f"#{constant.operands[0]}")
    if op in SHAPES and op not in _CONSTANT_OPERATIONS:
        raise Unsupported(f"Op{op} on specialisation constants")
    return constant._replace(op=op, operands=constant.operands[1:])
