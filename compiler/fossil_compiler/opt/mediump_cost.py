"""Chooses which RelaxedPrecision operations to do in 16 bits, by what the back end will make of them.

An f16 operation saves an instruction only by pairing with another, and a change of width costs one
unless a neighbour absorbs it. Either takes a longer encoding. So a cost counts instructions and their words
alike, and a 4-byte instruction costs 100.
"""

from collections import defaultdict

from fossil_compiler.ir.dependence import Dependence
from fossil_compiler.ir.nodes import Function, If, Loop, Node, Region, gives_floats
from fossil_compiler.ir.opcodes import CONST, UNDEF
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.opt.min_cut import NEVER, Choices
from fossil_compiler.options import Options

_INSTRUCTION = 100
_LONGER = 50  # for a second word
_EXPORTED = 40  # half a pack, less what it takes to write a high half
_REGISTER = 3  # for a result that takes half of one
_ONE_ALU = 6  # where only f32 operations run on two at once
_LOOP = 4
_WINDOW = 12  # unpaired operations in which a partner is sought
_PAIRED = ("fadd", "fmul", "ffma", "fmin", "fmax")
_MIXED = ("fadd", "fmul", "ffma")
_MODIFIERS = ("fneg", "fabs")


def worth_lowering(function: Function, options: Options, allowed: set[Node]) -> set[Node]:
    return _Model(function, options, allowed).solve()


def _unmodified(value: Node) -> Node:
    while value.op.name in _MODIFIERS:
        value = value.args[0]
    return value


class _Model:
    def __init__(self, function: Function, options: Options, allowed: set[Node]) -> None:
        target, half = function.target, function.float16
        self._packs = options.packed and OPCODES["v_pk_add_f16"].exists(target)
        self._mixes = options.mad_mix and target.fused_mix
        self._narrows_samples = options.d16 and target.d16 and not (half.rounding or half.denormals)
        self._mixes_inputs = self._mixes and target.quad_parameters
        self._narrowness = _REGISTER - _ONE_ALU * (target.two_alus and function.launch.wave_size == 64)
        self._allowed = allowed
        self._choices = Choices()
        self._weights: dict[Node, int] = {}
        self._twins: dict[Node, Node] = {}
        self._needs = Dependence(function).needs
        self._regions: list[Region] = []
        self._weigh(function.body, 1)
        self._readers: dict[Node, list[Node]] = defaultdict(list)
        for node in self._weights:
            if node.op.name not in (*_MODIFIERS, "if", "loop", "yield", "break"):
                for value in self._sources(node):
                    self._readers[value].append(node)

    def _weigh(self, region: Region, weight: int) -> None:
        self._regions.append(region)
        for node in region:
            self._weights[node] = weight
            if isinstance(node, If | Loop):
                inner = min(weight * _LOOP, _LOOP**3) if isinstance(node, Loop) else weight
                self._weights.update(dict.fromkeys(node.params if isinstance(node, Loop) else (), inner))
                for each in node.regions:
                    self._weigh(each, inner)
                self._weights.update(dict.fromkeys(node.results, weight))

    def _sources(self, node: Node) -> list[Node]:
        values = (_unmodified(value) for value in self._needs.get(node, node.args) if value.bits == 32)
        return [value for value in values if value.op is not CONST and value.op is not UNDEF]

    def solve(self) -> set[Node]:
        for region in self._regions if self._packs else ():
            self._pair(region)
        for value, readers in self._readers.items():
            self._narrowing(value, readers)
            if value.op.name == "f2f32":  # it has 16 bits already
                self._choices.gain(value, NEVER // 2)
            if value in self._allowed or value.op.name == "f2f32":
                self._widening(value, readers)
        chosen = self._choices.best()
        return {node for node in self._allowed if _unmodified(node) in chosen}

    def _is_fused(self, node: Node) -> bool:
        """Whether it disappears into its readers."""
        readers = [reader.op.name for reader in self._readers.get(node, ())]
        return node.op.name == "fmul" and set(readers) == {"fadd"}

    def _pair(self, region: Region) -> None:
        waiting: list[Node] = []
        for node in region:
            if node not in self._allowed or node.op.name in _MODIFIERS:
                continue
            twin = next((other for other in waiting[-_WINDOW:] if self._are_alike(other, node)), None)
            if twin is None:
                waiting.append(node)
                continue
            waiting.remove(twin)
            self._twins |= {twin: node, node: twin}
            if node.op.name in _PAIRED and not self._is_fused(node) and not self._is_fused(twin):
                constants = (x is not y and x.op is CONST for x, y in zip(twin.args, node.args, strict=True))
                saving = (_INSTRUCTION - _LONGER) * self._weights[node] * (not any(constants))
                self._choices.gain(twin, saving)
                self._choices.unless(twin, node, saving)

    def _are_alike(self, one: Node, other: Node) -> bool:
        """Whether they look like neighbouring components of one vector operation."""
        if one.op is not other.op:
            return False
        for pair in zip(one.args, other.args, strict=True):
            x, y = map(_unmodified, pair)
            loose = x.op is y.op and x not in self._allowed and y not in self._allowed
            if not (x is y or loose or self._twins.get(x) is y):
                return False
        return True

    def _narrowing(self, value: Node, readers: list[Node]) -> None:
        """Paid once if the value has 32 bits and any reader 16."""
        if any(reader.op.name == "f2fmp" for reader in readers):  # a 16-bit varying is narrowed in any case
            self._choices.gain(("narrowed", value), NEVER // 2)
        narrow = [reader for reader in readers if reader in self._allowed]
        choices, conversion = self._choices, ("narrowed", value)
        for reader in narrow:
            choices.unless(reader, conversion, NEVER)
        absorbed = (
            (
                self._mixes_inputs
                if value.op.name == "interpolate"
                else self._mixes and value.op.name in _MIXED
            )
            and len(narrow) == len(readers)
            and not self._is_fused(value)
        )
        cost = (
            0 if value.op.name == "f2f32" else (_LONGER if absorbed else _INSTRUCTION) * self._weights[value]
        )
        if value in self._allowed:
            choices.unless(conversion, value, cost)
        elif self._narrows_samples and value.op.name == "extract" and gives_floats(value.args[0]):
            sample = value.args[0]  # it returns halves if all readers of all channels take them
            choices.unless(conversion, sample, cost)
            for reader in readers:
                self._unless_narrow(sample, reader, NEVER)
        else:
            choices.gain(conversion, -cost)

    def _widening(self, value: Node, readers: list[Node]) -> None:
        """Paid once if the value has 16 bits and any reader 32."""
        choices, weight = self._choices, self._weights[value]
        choices.gain(value, self._narrowness * weight)
        converted = []
        for reader in readers:
            name = reader.op.name
            if name == "pack_half_rtz":  # halves that are already side by side need no packing
                choices.gain(value, _EXPORTED * weight)
                for other in self._sources(reader):
                    if other is not value:
                        self._unless_narrow(value, other, (_INSTRUCTION + _LONGER) * weight)
            elif self._mixes and name in _MIXED and not self._is_fused(value):
                self._unless_narrow(value, reader, _LONGER * weight)
            elif name not in ("f2f16", "f2fmp"):
                converted.append(reader)
        if converted:
            choices.unless(value, ("widened", value), _INSTRUCTION * weight)
            for reader in converted:
                self._unless_narrow(("widened", value), reader, NEVER)

    def _unless_narrow(self, choice: object, reader: Node, cost: int) -> None:
        if reader in self._allowed or reader.op.name == "f2f32":
            self._choices.unless(choice, reader, cost)
        else:
            self._choices.gain(choice, -cost)
