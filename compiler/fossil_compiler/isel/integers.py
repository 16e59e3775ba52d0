"""Integer and bit operations, on the scalar unit where their operands allow."""

from fossil_compiler.ir.fold import signed
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import OPS
from fossil_compiler.isel import booleans
from fossil_compiler.isel.selection import CONST, UNDEF, Selection, selects
from fossil_compiler.mir.constants import is_inline
from fossil_compiler.mir.model import ABSENT, CONSTANT, SGPR, Value, constant

_SCALAR = {
    "iadd": "s_add_i32",
    "isub": "s_sub_i32",
    "imul": "s_mul_i32",
    "umul_high": "s_mul_hi_u32",
    "imul_high": "s_mul_hi_i32",
    "imin": "s_min_i32",
    "imax": "s_max_i32",
    "umin": "s_min_u32",
    "umax": "s_max_u32",
    "and": "s_and_b32",
    "or": "s_or_b32",
    "xor": "s_xor_b32",
    "not": "s_not_b32",
    "shl": "s_lshl_b32",
    "ushr": "s_lshr_b32",
    "ishr": "s_ashr_i32",
    "bit_count": "s_bcnt1_i32_b32",
    "bit_reverse": "s_brev_b32",
    "find_lsb": "s_ff1_i32_b32",
    "leading_zeros": "s_flbit_i32_b32",
    "leading_signs": "s_flbit_i32",
}
_VECTOR = {
    "umul_high": "v_mul_hi_u32",
    "imul_high": "v_mul_hi_i32",
    "imin": "v_min_i32",
    "imax": "v_max_i32",
    "umin": "v_min_u32",
    "umax": "v_max_u32",
    "and": "v_and_b32",
    "or": "v_or_b32",
    "xor": "v_xor_b32",
    "not": "v_not_b32",
    "bit_reverse": "v_bfrev_b32",
    "find_lsb": "v_ffbl_b32",
    "leading_zeros": "v_ffbh_u32",
    "leading_signs": "v_ffbh_i32",
}
_SHIFTS = {"shl": "v_lshlrev_b32", "ushr": "v_lshrrev_b32", "ishr": "v_ashrrev_i32"}

# outer(inner(a, b), c) in one instruction.
_FUSED = {
    ("iadd", "shl"): "v_lshl_add_u32",
    ("iadd", "iadd"): "v_add3_u32",
    ("iadd", "xor"): "v_xad_u32",
    ("iadd", "imul"): "v_mad_u32_u24",
    ("shl", "iadd"): "v_add_lshl_u32",
    ("or", "shl"): "v_lshl_or_b32",
    ("or", "and"): "v_and_or_b32",
    ("or", "or"): "v_or3_b32",
    ("imin", "imin"): "v_min3_i32",
    ("imax", "imax"): "v_max3_i32",
    ("umin", "umin"): "v_min3_u32",
    ("umax", "umax"): "v_max3_u32",
}
_ANY_HALF = Value(ABSENT, 2)
_SHL, _USHR = OPS["shl"], OPS["ushr"]


def _fits_24_bits(s: Selection, product: Node) -> bool:
    return all(s.facts.bound(arg) < 1 << 24 for arg in product.args)


@selects(" ".join(_SCALAR))
def _arithmetic(s: Selection, node: Node) -> Value | None:
    name = node.op.name
    if node.bits == 1:
        return None if name == "not" else booleans.logic(s, node)
    srcs = [s.value(arg) for arg in node.args]
    if node not in s.level:
        return _scalar_shift_add(s, node) or s.salu(_SCALAR[name], *srcs)
    if name == "shl" and node.args[0].op.name == "zext16" and srcs[1].kind == CONSTANT and srcs[1].bits & 16:
        srcs[0] = s.valu("p_concat", s.value(node.args[0].args[0]), _ANY_HALF)  # the zeros are shifted out
    elif fused := _fused(s, node):
        return fused
    if name in _SHIFTS:
        return s.valu(_SHIFTS[name], srcs[1], srcs[0])
    if name in ("iadd", "isub"):
        return s.vector_add(name[1:], *srcs)
    if name == "imul":
        return s.valu("v_mul_u32_u24" if _fits_24_bits(s, node) else "v_mul_lo_u32", *srcs)
    if name == "bit_count":
        return s.valu("v_bcnt_u32_b32", srcs[0], constant(0))
    return s.valu(_VECTOR[name], *srcs)


def _scalar_shift_add(s: Selection, node: Node) -> Value | None:
    if node.op.name == "iadd" and s.has("s_lshl1_add_u32"):
        for shift, other in (node.args, node.args[::-1]):
            if s.folded(shift, _SHL) and shift.args[1].op is CONST and 1 <= shift.args[1].attr <= 4:
                return s.salu(f"s_lshl{shift.args[1].attr}_add_u32", s.value(shift.args[0]), s.value(other))
    return None


def _median(s: Selection, node: Node) -> Value | None:
    """min(max(x, low), high) with constant bounds in order, of which the encoding holds both."""
    (inner, high), sign = node.args, node.op.name[0]
    if node.op.name != f"{sign}min" or not s.folded(inner, OPS[f"{sign}max"]) or inner not in s.level:
        return None
    value, low = inner.args
    if low.op is not CONST or high.op is not CONST or s.defined_in.get(inner) is not s.block:
        return None
    bounds = s.value(low), s.value(high)
    ordered = signed(low.attr) <= signed(high.attr) if sign == "i" else low.attr <= high.attr
    if not ordered or sum(not is_inline(bound) for bound in bounds) > s.target.vop3_literal:
        return None
    return s.valu(f"v_med3_{sign}32", s.value(value), *bounds)


def _fused(s: Selection, node: Node) -> Value | None:
    if len(node.args) != 2:
        return None
    if median := _median(s, node):
        return median
    for inner, other in (node.args, node.args[::-1]) if node.op.commutative else (node.args,):
        fused = _FUSED.get((node.op.name, inner.op.name))
        if fused is None or not s.has(fused) or s.uses[inner] != 1 or inner not in s.level:
            continue
        if inner.op.name == "imul" and not _fits_24_bits(s, inner):
            continue
        srcs = [s.value(arg) for arg in (*inner.args, other)]
        literals = {src.bits for src in srcs if src.kind == CONSTANT and 64 < src.bits < 0xFFFFFFF0}
        on_bus = len(literals) + len({src.id for src in srcs if src.kind == SGPR})
        if on_bus > s.target.constant_bus or len(literals) > s.target.vop3_literal:
            continue  # a move would eat the gain
        if s.defined_in.get(inner) is s.block:
            return s.valu(fused, *srcs)
    return None


@selects("ubfe ibfe")
def _bit_field(s: Selection, node: Node) -> Value:
    value, offset, width = (s.value(arg) for arg in node.args)
    sign = node.op.name[0]
    if node in s.level:
        return s.valu(f"v_bfe_{sign}32", value, offset, width)

    def field(part: Value, shift: int) -> Value:
        if part.kind == CONSTANT:
            return constant((part.bits & 31) << shift)
        part = s.salu("s_and_b32", part, constant(31))
        return s.salu("s_lshl_b32", part, constant(shift)) if shift else part

    return s.salu(f"s_bfe_{sign}32", value, s.add(field(offset, 0), field(width, 16)))


@selects("dot4")
def _dot(s: Selection, node: Node) -> Value:
    first_signed, second_signed, saturates = node.attr
    name = "v_dot4_i32_iu8" if s.has("v_dot4_i32_iu8") else "v_dot4_i32_i8"
    result = s.valu(name if first_signed else "v_dot4_u32_u8", *map(s.value, node.args))
    instr = s.block.instrs[-1]
    instr.clamp = saturates
    if instr.op.name.endswith("iu8"):  # its neg bits say which sources are signed
        instr.neg = first_signed | second_signed << 1
    return result


def byte_of(s: Selection, node: Node) -> tuple[Node, int] | None:
    """The word and the index, if `node` is one byte of a word."""
    constants = [arg.attr if arg.op is CONST else None for arg in node.args]
    name = node.op.name
    if name == "ubfe" and constants[1] in (0, 8, 16, 24) and constants[2] == 8:
        return node.args[0], node.args[1].attr >> 3
    if name == "ushr" and constants[1] == 24:
        return node.args[0], 3
    if name == "and" and 0xFF in constants:
        word = node.args[1 - constants.index(0xFF)]
        if word.op is _USHR and word.args[1].op is CONST and word.args[1].attr in (8, 16):
            return word.args[0], word.args[1].attr >> 3
        return word, 0
    return None


@selects("low16 high16")
def _half(s: Selection, node: Node) -> Value:
    return s.half(s.value(node.args[0]), node.op.name == "high16")


@selects("zext16")
def _zero_extend(s: Selection, node: Node) -> Value:
    value = s.value(node.args[0])
    if node in s.level:
        return s.valu("p_concat", value, constant(0, 2))
    return s.salu("s_and_b32", constant(0xFFFF), value)


@selects("pack16")
def _pack(s: Selection, node: Node) -> Value:
    return s.valu("p_concat", *(_ANY_HALF if arg.op is UNDEF else s.value(arg) for arg in node.args))
