"""The IR as text, and back. docs/compiler/spirv.md describes the form."""

import ast
import re
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from fossil_compiler.interface import Binding, Launch, Varying
from fossil_compiler.ir.floats import INFINITY, decode, encode
from fossil_compiler.ir.fold import signed
from fossil_compiler.ir.memory import SPACES
from fossil_compiler.ir.nodes import FloatControls, Function, If, Loop, Node, Region
from fossil_compiler.ir.opcodes import (
    CONST,
    IF,
    LOOP,
    OPS,
    PHI,
    UNDEF,
    Access,
    Descriptor,
    Dot,
    ImageAccess,
    Input,
    Local,
    Op,
    Reduction,
)
from fossil_compiler.isa.targets import TARGETS
from fossil_spirv.errors import CompileError

_RECORDS: dict[str, Any] = (
    dict.fromkeys(SPACES, Access)
    | dict.fromkeys(("image_read", "image_write", "image_atomic"), ImageAccess)
    | {
        "input": Input,
        "barycentric": Input,
        "descriptor": Descriptor,
        "load_local": Local,
        "store_local": Local,
    }
    | {"reduce": Reduction, "dot4": Dot}
)
_LAUNCH_FACTS = ("workgroup_size", "lds_bytes", "scratch_bytes", "wave_size", "parameters")
_FUNCTION_FLAGS = ("fp16_overflow_clamp", "full_quads", "lowered")
_LAUNCH_FLAGS = ("ngg", "multiview", "sample_shading")
_SUFFIXES = {16: "h", 64: "L"}
_MAX_DEPTH = 200


class InvalidText(CompileError):
    """IR text that does not parse. The message names the line."""


def _default_bits(op: Op, args: tuple[Node, ...]) -> int:
    return op.bits if op.bits >= 0 else args[-1].bits


def _format_constant(node: Node) -> str:
    pattern, bits = node.attr, node.bits
    if node.op is UNDEF:
        return "undef" if bits == 32 else f"undef:{bits}"
    if bits == 1:
        return "true" if pattern else "false"
    if bits == 32 and abs(signed(pattern)) < 1 << 20:
        return str(signed(pattern))
    suffix = _SUFFIXES.get(bits, "")
    if pattern & INFINITY[bits] != INFINITY[bits]:
        value = decode(pattern, bits)
        for digits in range(1, 10):
            short = float(f"{value:.{digits}g}")
            if encode(short, bits) == pattern and (short == 0 or 1e-12 < abs(short) < 1e12):
                return repr(short) + suffix
    return f"{pattern:#x}{suffix}"


def _format_attr(attr: Any) -> str:
    if hasattr(attr, "_field_defaults"):
        defaults = attr._field_defaults
        parts = [
            f"{name}={value!r}" if name in defaults else repr(value)
            for name, value in attr._asdict().items()
            if name not in defaults or value != defaults[name]
        ]
        return f" [{', '.join(parts)}]" if parts else ""
    if isinstance(attr, tuple) and len(attr) > 1:
        return f" [{', '.join(map(repr, attr))}]"
    return "" if attr is None else f" [{attr!r}]"


def format_function(function: Function) -> str:
    lines = [f"shader {function.stage} {function.target.name}"]
    for name, controls in (("float16", function.float16), ("float32", function.float32)):
        demands = [(field.name, getattr(controls, field.name)) for field in fields(controls)]
        if settings := ", ".join(f"{key}={value!r}" for key, value in demands if value):
            lines.append(f"{name} [{settings}]")
    lines += [name for name in _FUNCTION_FLAGS if getattr(function, name)]
    lines += [name for name in _LAUNCH_FLAGS if getattr(function.launch, name)]
    blank = Launch(function.stage)
    for name in _LAUNCH_FACTS:
        if getattr(function.launch, name) != getattr(blank, name):
            lines.append(name + _format_attr(getattr(function.launch, name)))
    if function.launch.constant_data:
        lines.append(f"constant_data {function.launch.constant_data.hex(' ', -4)}")
    lines += ["binding" + _format_attr(binding) for binding in function.launch.bindings]
    lines += ["varying" + _format_attr(varying) for varying in function.launch.varyings]
    lines += _Printer().region(function.body, "")
    return "\n".join(lines) + "\n"


class _Printer:
    def __init__(self) -> None:
        self._names: dict[Node, str] = {}

    def use(self, node: Node) -> str:
        if node.op is CONST or node.op is UNDEF:
            return _format_constant(node)
        return self._names.setdefault(node, f"%{len(self._names)}")

    def define(self, node: Node, default: int) -> str:
        return self.use(node) + ("" if node.bits == default else f":{node.bits}")

    def parameter(self, phi: Node) -> str:
        return self.use(phi) + ("" if phi.attr is None else f" upto {phi.attr}")

    def region(self, region: Region, indent: str) -> Iterator[str]:
        for node in region:
            op, attr = node.op, _format_attr(node.attr)
            if isinstance(node, If | Loop):
                results = ", ".join(self.define(phi, 32) for phi in node.results)
                head = f"{indent}{results} = " if results else indent
                if isinstance(node, If):
                    yield f"{head}if {self.use(node.args[0])}{attr} {{"
                    yield from self.region(node.then, indent + "  ")
                    if (
                        len(node.otherwise) > 1
                        or node.otherwise[0].args
                        or node.otherwise[0].op.name != "yield"
                    ):
                        yield indent + "} else {"
                        yield from self.region(node.otherwise, indent + "  ")
                else:
                    pairs = zip(node.params, node.args, strict=True)
                    params = ",".join(
                        f" {self.parameter(param)} = {self.use(first)}" for param, first in pairs
                    )
                    yield f"{head}loop{params}{attr} {{"
                    yield from self.region(node.body, indent + "  ")
                yield indent + "}"
            elif op.name != "yield" or node.args:
                args = ",".join(" " + self.use(arg) for arg in node.args)
                head = (
                    f"{self.define(node, _default_bits(op, node.args))} = "
                    if node.bits or not op.effect
                    else ""
                )
                flags = " precise" * node.precise + " relaxed" * node.relaxed
                yield f"{indent}{head}{op.name}{args}{attr}{flags}"


_STATEMENT = re.compile(
    r"(?:(?P<results>%[^=]*)=\s*)?(?P<op>\w+)(?P<args>[^\[{]*?)\s*(?:\[(?P<attr>.*)\])?"
    r"(?P<flags>(?:\s+(?:precise|relaxed))*)\s*(?P<opens>\{)?"
)


def parse_function(text: str) -> Function:
    """Parse the text as it stands, with no folding. `;` starts a comment."""
    parser = _Parser(text)
    try:
        parser.function.body = parser.region(0)[0]
    except (ValueError, SyntaxError, TypeError, LookupError, AttributeError) as error:
        raise InvalidText(f"line {parser.number}: {error}") from None
    return parser.function


def _parse_attr(text: str | None, record: Any) -> Any:
    call = ast.parse(f"_({text or ''})", mode="eval").body
    assert isinstance(call, ast.Call)
    values = [ast.literal_eval(arg) for arg in call.args]
    named = {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in call.keywords}
    if record is not None:
        return record(*values, **named)
    if named:
        raise ValueError("this attribute has no named fields")
    return tuple(values) if len(values) > 1 else values[0] if values else None


class _Parser:
    def __init__(self, text: str) -> None:
        self.function = Function("cs", [], Launch("cs"))
        self.number = 0
        self._lines = enumerate(text.splitlines(), 1)
        self._values: dict[str, Node] = {}
        self._constants: dict[tuple[int, int], Node] = {}

    def region(self, depth: int) -> tuple[Region, bool]:
        """The nodes up to the closing brace, and whether `else` follows it."""
        if depth > _MAX_DEPTH:
            raise ValueError(f"regions nest more than {_MAX_DEPTH} deep")
        region: Region = []
        line = ""
        for self.number, written in self._lines:  # noqa: B020
            line = written.partition(";")[0].strip()
            if line.startswith("}"):
                break
            if line:
                self._statement(line, region, depth)
        if line.startswith("}") != bool(depth):
            raise ValueError("the braces do not pair")
        if not region or region[-1].op.name not in ("yield", "break"):
            region.append(Node(OPS["yield"], (), 0))
        return region, "else" in line

    def _statement(self, line: str, region: Region, depth: int) -> None:
        parts = _STATEMENT.fullmatch(line)
        if parts is None:
            raise ValueError(f"cannot read {line!r}")
        name = parts["op"]
        if name not in OPS:
            self._header(name, parts["args"].split(), parts["attr"])
            return
        op, attr = OPS[name], _parse_attr(parts["attr"], _RECORDS.get(name))
        words = [word.strip() for word in parts["args"].split(",") if word.strip()]
        results = (parts["results"] or "").replace(",", " ").split()
        args = tuple(self._value(word.rpartition("=")[2].strip()) for word in words)
        if bool(parts["opens"]) != (op in (IF, LOOP)):
            raise ValueError("`if` and `loop`, and nothing else, end in a brace")
        node: Node
        if op is IF:
            node = If(op, args, 0, attr)
            node.then, has_else = self.region(depth + 1)
            node.otherwise = self.region(depth + 1)[0] if has_else else [Node(OPS["yield"], (), 0)]
            node.results = [self._define(word, Node(PHI, (), 32)) for word in results]
        elif op is LOOP:
            node = Loop(op, args, 0, attr)
            node.params = [self._parameter(word, first) for word, first in zip(words, args, strict=True)]
            node.body = self.region(depth + 1)[0]
            node.results = [self._define(word, Node(PHI, (), 32)) for word in results]
        else:
            flags = parts["flags"]
            node = Node(op, args, _default_bits(op, args), attr, "precise" in flags, "relaxed" in flags)
            for word in results:
                self._define(word, node)
        region.append(node)

    def _header(self, name: str, words: list[str], attr: str | None) -> None:
        function = self.function
        if name == "shader":
            if not words or words[0] not in ("vs", "fs", "cs") or not set(words[1:]) <= set(TARGETS):
                raise ValueError("expected `shader vs|fs|cs [target]`")
            function.stage = function.launch.stage = words[0]  # type: ignore[assignment]
            function.target = TARGETS[words[1]] if words[1:] else function.target
        elif name in ("float16", "float32"):
            setattr(function, name, _parse_attr(attr, FloatControls))
        elif name in _FUNCTION_FLAGS:
            setattr(function, name, True)
        elif name in _LAUNCH_FLAGS:
            setattr(function.launch, name, True)
        elif name == "varying":
            function.launch.varyings.append(_parse_attr(attr, Varying))
        elif name == "constant_data":
            function.launch.constant_data = bytes.fromhex("".join(words))
        elif name == "binding":
            function.launch.bindings.append(_parse_attr(attr, Binding))
        elif name in _LAUNCH_FACTS:
            setattr(function.launch, name, _parse_attr(attr, None))
        else:
            raise ValueError(f"there is no opcode {name!r}")

    def _parameter(self, word: str, first: Node) -> Node:
        name, _, bound = word.partition("=")[0].partition(" upto ")
        return self._define(name.strip(), Node(PHI, (), first.bits, int(bound) if bound else None))

    def _define(self, word: str, node: Node) -> Node:
        name, _, bits = word.partition(":")
        if name in self._values:
            raise ValueError(f"{name} is defined twice")
        node.bits = int(bits) if bits else node.bits
        self._values[name] = node
        return node

    def _value(self, word: str) -> Node:
        if word.startswith("%"):
            if word not in self._values:
                raise ValueError(f"{word} is not defined")
            return self._values[word]
        if word.startswith("undef"):
            return Node(UNDEF, (), int(word.partition(":")[2] or 32))
        bits = next((width for width, suffix in _SUFFIXES.items() if word.endswith(suffix)), 32)
        word = word.removesuffix(_SUFFIXES.get(bits, ""))
        if word in ("true", "false"):
            pattern, bits = int(word == "true"), 1
        elif re.fullmatch(r"-?(0x[0-9a-fA-F]+|\d+)", word):
            pattern = int(word, 0) & (1 << bits) - 1
        else:
            pattern = encode(float(word), bits)
        return self._constants.setdefault((pattern, bits), Node(CONST, (), bits, pattern))
