"""The IR's opcodes and their attributes.

Integer arithmetic is 32-bit, unless its name says 64: narrower integers are held extended.
 Float arithmetic has the width
of its operands: 16, 32 or 64. Booleans have one bit. Shift counts are taken modulo 32.
"""

from typing import NamedTuple

FLOAT = -1  # in a signature: 16, 32 or 64 bits, the same throughout
ANY = -2  # any width, the same throughout

Widths = tuple[int, ...]


class Op:
    __slots__ = ("bits", "commutative", "effect", "name", "pure", "takes")

    def __init__(
        self, name: str, takes: Widths | None, bits: int, commutative: bool, pure: bool, effect: bool
    ) -> None:
        self.name = name
        self.takes = takes  # the arguments' widths; None if their number varies
        self.bits = bits  # the result's width; only a default for loads, descriptors and `extract`
        self.commutative = commutative
        self.pure = pure  # depends on its arguments alone
        self.effect = effect  # stays even if its value is unused

    def __repr__(self) -> str:
        return self.name


class Access(NamedTuple):
    """A memory access at its address argument plus `offset` bytes."""

    offset: int = 0  # never negative
    size: int = 4  # bytes per value: 1, 2 or 4. A narrow load into 32 bits zero-extends
    align: int = 4  # a power of two that divides the address argument
    readonly: bool = False  # nothing writes this memory while the shader runs
    coherent: bool = False
    atomic: str = ""  # add sub smin umin smax umax and or xor swap cmpswap add_f32 fmin fmax


class Descriptor(NamedTuple):
    set: int  # DRIVER_TABLE for the compiler's own
    offset: int  # bytes from the set's start; the argument adds more


DRIVER_TABLE = -1
RESIDENCY = 4  # an image read's fifth value, which is zero if the texels are resident


class ImageAccess(NamedTuple):
    """One image instruction, with its addresses already in the hardware's order."""

    mnemonic: str  # image_sample_c_lz, image_gather4_o, image_load_mip, image_atomic_add, ...
    dim: str  # 1d 2d 3d cube 1d_array 2d_array 2d_msaa 2d_msaa_array, or buffer
    addresses: int
    sampler: bool = False
    derivatives: bool = False  # reads its neighbours' coordinates
    gather_channel: int = 0
    readonly: bool = False
    coherent: bool = False
    floats: bool = False  # a read of a float image, which the texture unit can narrow


class Input(NamedTuple):
    location: int
    component: int
    interpolation: str = ""  # fragment shaders: flat, persp, linear or vertex
    sampling: str = "center"  # center, centroid, sample, or offset (the arguments are x and y in pixels)
    vertex: int = 0  # whose own value is read, if the interpolation is `vertex`


class Reduction(NamedTuple):
    op: str  # the opcode that combines two words
    kind: str  # reduce, or for a scan inclusive or exclusive
    cluster: int  # lanes
    identity: int
    uniform: bool = False  # the first cluster holds all the lanes that run


class Dot(NamedTuple):
    """Of four bytes with four, added to a word."""

    first_signed: bool
    second_signed: bool
    saturates: bool = False


class Local(NamedTuple):
    """Element `offset + index * stride` of a local variable of `length` scalars."""

    variable: int
    length: int
    offset: int = 0
    stride: int = 1
    choices: int = 1  # a valid index is below this


OPS: dict[str, Op] = {}


def _define(
    names: str,
    takes: Widths | None,
    bits: int,
    commutative: bool = False,
    pure: bool = True,
    effect: bool = False,
) -> None:
    for name in names.split():
        OPS[name] = Op(name, takes, bits, commutative, pure and not effect, effect)


_define("const", (), 32)  # attr: the bit pattern
_define("undef", (), 32)
_define("phi", (), 32, pure=False)  # attr: None, or the largest value of a loop's counter
_define("if", (1,), 0, effect=True)  # attr: None, "flatten" or "keep"
_define("loop", None, 0, effect=True)  # attr: None, "unroll" or "keep"
_define("yield break", None, 0, effect=True)
_define("extract", (0,), 32)  # (node with several values); attr: which one

_define("fadd fmul fmin fmax", (FLOAT, FLOAT), FLOAT, commutative=True)
_define("fmul_legacy", (32, 32), 32, commutative=True)
_define("feq fne", (FLOAT, FLOAT), 1, commutative=True)  # fne is true for NaN
_define("flt fge", (FLOAT, FLOAT), 1)  # false for NaN
_define("ffma", (FLOAT, FLOAT, FLOAT), FLOAT)  # always fused
_define("ffma_legacy", (32, 32, 32), 32)  # from gfx1030, with denormals flushed
_define("fneg fabs fsat frcp frsq fsqrt fexp2 flog2 ffloor fceil ftrunc fround_even ffract", (FLOAT,), FLOAT)
_define("fsin_turns fcos_turns", (FLOAT,), FLOAT)  # the angle is in whole turns
_define("fldexp", (32, 32), 32)
_define("frexp_mantissa frexp_exponent", (32,), 32)
_define("fcanonicalize", (FLOAT,), FLOAT)  # flushes a denormal if the mode does
_define("cube_face cube_s cube_t cube_major", (32, 32, 32), 32)  # as v_cubeid, v_cubesc, v_cubetc, v_cubema
_define("f2f32", (16,), 32)
_define("f2fmp", (32,), 16)  # as f2f16, but widening it again may give back the argument
_define("f2f16", (32,), 16)  # attr: None for the shader's rounding, or rtne, rtz, rtpi, rtni
_define("pack_half_rtz", (32, 32), 32)  # two f32 to one word
_define("f2i f2u i2f u2f", (32,), 32)  # between f32 and 32-bit integers; f2i and f2u saturate
_define("low16 high16", (32,), 16)  # a word's half, as a 16-bit value
_define("zext16", (16,), 32)  # a 16-bit value's bits, as a word
_define("pack16", (16, 16), 32)  # (low, high)
_define("fdot2", (32, 32, 32), 32)  # (two f16, two f16, an f32 to add)

_define("low32 high32", (64,), 32)
_define("pack64", (32, 32), 64)  # (low, high)
_define("iadd64", (64, 64), 64, commutative=True)
_define("isub64", (64, 64), 64)
_define("shl64 ushr64 ishr64 fldexp64", (64, 32), 64)  # shift counts are taken modulo 64
_define("f2f64 i2f64 u2f64", (32,), 64)
_define("f64_to_f32 f64_to_i f64_to_u frexp_exponent64", (64,), 32)
_define("frexp_mantissa64", (64,), 64)

_define("iadd imul umul_high imul_high imin imax umin umax", (32, 32), 32, commutative=True)
_define("ieq ine", (32, 32), 1, commutative=True)
_define("ilt ige ult uge", (32, 32), 1)
_define("and or xor", (ANY, ANY), ANY, commutative=True)  # on words or booleans
_define("not", (ANY,), ANY)
_define("isub shl ushr ishr", (32, 32), 32)
_define("bit_count bit_reverse", (32,), 32)
_define("ubfe ibfe", (32, 32, 32), 32)  # (value, offset, width), both modulo 32
_define("find_lsb", (32,), 32)  # -1 for 0
_define("leading_zeros leading_signs", (32,), 32)  # as v_ffbh_u32 and v_ffbh_i32: -1 if there is no such bit
_define("dot4", (32, 32, 32), 32)  # attr: Dot
_define("lanes_below", (32, 32), 32)  # the bits of a mask (low, high) that are below the lane's own
_define("select", (1, ANY, ANY), ANY)  # (condition, if true, if false)

# These depend on which lanes are active, so they do not move across control flow.
_define("ddx ddy ddx_fine ddy_fine", (32,), 32, pure=False)
_define("vote_all vote_any", (1,), 1, pure=False)
_define("read_first", (32, 1), 32, pure=False)  # from the first active lane where the condition holds
_define("is_helper elect", (), 1, pure=False)
_define("ballot", (1,), 32, pure=False)  # attr: which word of the mask
_define("read_lane", (32, 32), 32, pure=False)  # (value, a lane that all lanes agree on)
# (value, 4 * lane). On RDNA the first stays in the lane's own half of a wave64; the second reads the other.
_define("permute permute_far", (32, 32), 32, pure=False)
_define("quad", (32,), 32, pure=False)  # attr: the lane that each lane of a quad reads
_define("swizzle", (32,), 32, pure=False)  # attr: a number below 32; the lane read is its xor with one's own
_define("reduce", (32,), 32, pure=False)  # attr: Reduction

_define("input", None, 32)  # attr: Input. 16-bit variables are converted from and to 32 bits
_define("barycentric", None, 32)  # as `input`, but the weight i or j itself: component 0 or 1
_define("builtin", (), 32)  # attr: (SPIR-V BuiltIn name, component)
_define("output", (32,), 0, effect=True)  # attr: (location or BuiltIn name, component)
_define("push_constant", (32,), 32)  # (address); attr: Access
_define("descriptor", (32,), 128)  # (uniform byte offset); attr: Descriptor
_define("descriptor_word", (ANY,), 32)  # (descriptor); attr: which dword

_define("load_buffer", (128, 32), 32, pure=False)  # (descriptor, address); attr: Access
_define("load_global", (64, 32), 32, pure=False)  # (address, unsigned offset); the others take them likewise
_define("load_shared load_scratch", (32,), 32, pure=False)  # (address)
_define("store_buffer store_global", None, 0, effect=True)  # (descriptor, address, *consecutive values)
_define("store_shared store_scratch", None, 0, effect=True)  # (address, *consecutive values)
_define("atomic_buffer atomic_global", None, 32, effect=True)  # (descriptor, address, value[, comparand])
_define("atomic_shared", None, 32, effect=True)  # (address, value[, comparand])
_define("image_read", None, 0, pure=False)  # (image[, sampler], *addresses); attr: ImageAccess; 5 values
_define("image_write", None, 0, effect=True)  # (image, *addresses, *values)
_define("image_atomic", None, 32, effect=True)  # (image, *addresses, value[, comparand])
_define("barrier", (), 0, effect=True)  # attr: (waits for the workgroup, orders LDS, orders memory)
_define("discard demote", (1,), 0, effect=True)  # (condition)

# The optimiser lowers these, once unrolling has shown which of their arguments are constant.
_define("udiv umod idiv irem", (32, 32), 32)
_define("load_local", (32,), 32, pure=False)  # (index); attr: Local
_define("store_local", (32, ANY), 0, effect=True)  # (index, value); attr: Local

# Lowering the interface replaces input, builtin and output with these.
_define("argument", (), 32)  # attr: (in a VGPR, kind, number)
_define("interpolate", None, 32)  # (i, j), or no arguments for flat; attr: slot, or (slot, half) for 16 bits
_define(
    "parameter", (), 32
)  # attr: (slot, 0 for its value at the first vertex, or 1 or 2 for the step to another)
_define("fetch_vertex", (128, 32), 0)  # (descriptor, index); attr: (offset, channel bits, channels, format)
_define("export", None, 0, effect=True)  # (four values or two packed, per blend source); attr: target

CONST, UNDEF, PHI, IF, LOOP, YIELD, BREAK = (
    OPS[name] for name in ("const", "undef", "phi", "if", "loop", "yield", "break")
)
