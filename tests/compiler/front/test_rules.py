"""Every algebraic rule fires, keeps the value, and holds back where its guarantee is demanded."""

import math
import random
from itertools import product

import pytest

from fossil_compiler.ir.floats import decode, encode
from fossil_compiler.ir.nodes import FloatControls, Node
from fossil_compiler.ir.opcodes import ANY, CONST, FLOAT, OPS
from fossil_compiler.ir.rules.pattern import FLUSHING, ROUNDING, SPECIALS, K, Variable, a, b, c, d
from fossil_compiler.ir.rules.table import RULES, Candidates
from fossil_compiler.ir.validate import validate
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.opt import late
from fossil_compiler.options import Options
from tests.compiler.front.expressions import evaluate, function_of, leaf, results_of, shape

WORDS = (
    0,
    1,
    2,
    3,
    4,
    7,
    8,
    16,
    24,
    28,
    31,
    32,
    33,
    255,
    256,
    0xFF00,
    0xFFFF,
    2**31 - 1,
    2**31,
    2**32 - 16,
    2**32 - 1,
)
PLAIN = (0.25, 0.5, 1.0, 1.5, 2.0, 3.0, 7.25, -0.5, -1.0, -2.5)
AWKWARD = (0.0, -0.0, math.inf, -math.inf, 1e-40, -1e-40, 3e38, 1 / 3, 16777217.0)
DEMANDS = {
    ROUNDING: {"precise": True},
    SPECIALS: {"controls": FloatControls(preserve_special=True)},
    FLUSHING: {"controls": FloatControls(denormals="flush")},
}


def takes_floats(name):
    return (name[0] == "f" and name != "find_lsb") or name == "pack_half_rtz"


def constant(bits, pattern):
    return Node(CONST, (), bits, pattern % 2**bits)


def number(rng, bits, is_float, awkward=False):
    if is_float:
        return encode(rng.choice(PLAIN + AWKWARD * awkward), bits)
    return (rng.choice(WORDS) if rng.random() < 0.7 else rng.getrandbits(32)) % 2**bits


class Instance:
    """The rule's pattern, with random constants, and variables that are often narrowed so that facts hold."""

    def __init__(self, rule, seed, precise=False, controls=FloatControls(denormals="preserve")):  # noqa: B008
        self.rng, self.precise = random.Random(seed), precise
        self.body, self.bound, self.leaves = [], {}, {}
        self.is_float = any(word in repr(rule.pattern) for word in ("'f", "0.0")) and "'find" not in repr(
            rule
        )
        booleans = "True" in repr(rule.pattern) or "False" in repr(rule.pattern) or seed % 3 == 2
        root = self.build(rule.pattern, 1 if booleans else 32, self.is_float)
        if rule.pattern[0] == "ffma" and rule.switch is None:  # the legacy fma cannot keep denormals
            controls = FloatControls(preserve_special=controls.preserve_special)
        self.function = function_of(self.body, [root], float16=controls, float32=controls)
        self.function.target = TARGETS["gfx1030"]

    def node(self, name, *args):
        op = OPS[name]
        self.body.append(Node(op, args, args[-1].bits if op.bits < 0 else op.bits, None, self.precise))
        return self.body[-1]

    def variable(self, variable, bits, is_float):
        if variable.constant:
            return constant(bits, number(self.rng, bits, is_float))
        if bits == 32 and self.rng.random() < 0.3:
            twin = self.bound.get(dict(zip("abcde", "cdabe", strict=True))[variable.name])
            if twin is not None and twin.bits == 32:
                return twin
        self.leaves[variable.name] = bits, is_float
        self.body.append(leaf(variable.name, bits))
        value = self.body[-1]
        if bits == 32 and self.rng.random() < 0.5:
            if is_float and self.rng.random() < 0.2:
                return self.node("fmul", value, value)
            if is_float:
                return self.node(self.rng.choice(("fabs", "fsat", "ffloor")), value)
            name = self.rng.choice(("and", "shl", "ushr"))
            return self.node(name, value, constant(32, self.rng.choice(WORDS)))
        return value

    def build(self, pattern, bits, is_float):
        if isinstance(pattern, Variable):
            if pattern.name not in self.bound:
                self.bound[pattern.name] = self.variable(pattern, bits, is_float)
            return self.bound[pattern.name]
        if not isinstance(pattern, tuple):
            return constant(bits, encode(pattern, 32) if isinstance(pattern, float) else pattern)
        if pattern not in self.bound:
            name, *parts = pattern
            is_float = takes_floats(name) or (name == "select" and is_float)
            widths = [32 if takes == FLOAT else bits if takes == ANY else takes for takes in OPS[name].takes]
            order = sorted(range(len(parts)), key=lambda index: not isinstance(parts[index], Variable))
            args = {
                index: self.build(parts[index], widths[index], is_float and widths[index] > 1)
                for index in order
            }
            self.bound[pattern] = self.node(name, *(args[index] for index in range(len(parts))))
        return self.bound[pattern]


def rewritten(rule, example, seed, monkeypatch, **demands):
    """The instance before and after the rule alone, or None if it did not fire."""
    before, after = (Instance(rule._replace(pattern=example), seed, **demands) for _ in range(2))
    try:
        validate(before.function)
    except Exception:  # the random widths do not suit this pattern
        return None
    monkeypatch.setattr(late, "LATE", Candidates(()))
    late.apply_late_rules(before.function, Options())
    monkeypatch.setattr(late, "LATE", Candidates((rule,)))
    late.apply_late_rules(after.function, Options())
    validate(after.function)
    changed = shape(results_of(before.function)[0]) != shape(results_of(after.function)[0])
    return (before, after) if changed else None


def same(rule, instance, old, new):
    bits = results_of(instance.function)[0].bits
    if old is None or old == new:
        return True
    if bits == 1 or not instance.is_float or new is None:
        return False
    old, new = decode(old, bits), decode(new, bits)
    if rule.gives_up & ROUNDING or rule.switch == "f2fmp":
        return math.isclose(old, new, rel_tol=2e-3 if rule.switch == "f2fmp" else 1e-5, abs_tol=1e-6)
    return (math.isnan(old) and math.isnan(new)) or (old == new and bool(rule.gives_up & SPECIALS))


def words(pattern):
    if isinstance(pattern, tuple):
        return f"{pattern[0]}({','.join(map(words, pattern[1:]))})"
    return pattern.name if isinstance(pattern, Variable) else str(pattern)


def guarded_factors():
    """No random operands would meet the condition of the rules that recognise a legacy product."""

    def guards(tested, kept):
        for zero in (0.0, tested):
            yield from (
                ("select", ("feq", tested, 0.0), zero, kept),
                ("select", ("fne", tested, 0.0), kept, zero),
            )

    yield from product(guards(b, a), guards(a, b))
    yield from product(guards(a, K), [a])
    for number, factor in (((c, 1.0, 0.0), (c, a, 0.0)), ((c, 0.0, 1.0), (c, 0.0, a))):
        yield from product(guards(a, ("select", *number)), [("select", *factor)])


def examples():
    for rule in RULES:
        name, *parts = rule.pattern
        patterns = [rule.pattern]
        if ("select", a, b, c) in parts and rule.switch is None:
            order = 1 if parts[0] is not d else -1
            patterns = [(name, *factors[::order], *parts[2:]) for factors in guarded_factors()]
        yield from (pytest.param(rule, pattern, id=words(pattern)) for pattern in patterns)


@pytest.mark.parametrize(("rule", "example"), list(examples()))
def test_rule(rule, example, monkeypatch):
    fired = []
    for seed in range(400):
        pair = rewritten(rule, example, seed, monkeypatch)
        if pair is None:
            continue
        before, after = pair
        awkward = not rule.gives_up & (ROUNDING | SPECIALS) and rule.switch != "f2fmp"
        for _ in range(20):
            inputs = {name: number(before.rng, *kind, awkward) for name, kind in before.leaves.items()}
            (old,), (new,) = evaluate(before.function, inputs), evaluate(after.function, inputs)
            assert same(rule, before, old, new), (shape(results_of(before.function)[0]), inputs, old, new)
        fired.append(seed)
        if len(fired) == (8 if rule.when else 3):
            break
    assert fired
    for guarantee, demands in DEMANDS.items():
        if rule.gives_up & guarantee:
            assert rewritten(rule, example, fired[0], monkeypatch, **demands) is None
