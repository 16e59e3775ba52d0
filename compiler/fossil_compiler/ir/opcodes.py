"""The IR's opcodes and their attributes.

Integer arithmetic is 32-bit: narrower integers are held extended. Float arithmetic has the width
of its operands, 16 or 32. Booleans have one bit. Shift counts are taken modulo 32.
"""

from typing import NamedTuple


class Op:
    __slots__ = ("commutative", "effect", "name", "pure")

    def __init__(self, name: str, commutative: bool, pure: bool, effect: bool) -> None:
        self.name = name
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
    atomic: str = ""  # add sub smin umin smax umax and or xor swap cmpswap


class Descriptor(NamedTuple):
    set: int  # DRIVER_TABLE for the compiler's own
    offset: int  # bytes from the set's start; the argument adds more


DRIVER_TABLE = -1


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


class Input(NamedTuple):
    location: int
    component: int
    interpolation: str = ""  # fragment shaders: flat, persp or linear
    sampling: str = "center"  # center, centroid, sample, or offset (the arguments are x and y in pixels)


OPS: dict[str, Op] = {}


def _define(names: str, commutative: bool = False, pure: bool = True, effect: bool = False) -> None:
    for name in names.split():
        OPS[name] = Op(name, commutative, pure, effect)


_define("const")  # attr: the bit pattern
_define("undef")
_define("phi", pure=False)
_define("if loop yield break", pure=False, effect=True)
_define("extract")  # (node with several values); attr: which one

_define("fadd fmul fmul_legacy fmin fmax feq fne", commutative=True)  # fne is true for NaN
_define("flt fge")  # false for NaN
_define("ffma")  # always fused
_define("fneg fabs fsat frcp frsq fsqrt fexp2 flog2 ffloor fceil ftrunc fround_even ffract")
_define("fsin_turns fcos_turns")  # the angle is in whole turns
_define("fldexp frexp_mantissa frexp_exponent")  # f32 only
_define("fcanonicalize")  # flushes a denormal if the mode does
_define("cube_face cube_s cube_t cube_major")  # (x, y, z), as v_cubeid, v_cubesc, v_cubetc, v_cubema
_define("f2f32 f2fmp")
_define("f2f16")  # attr: None for the shader's rounding, or rtne, rtz, rtpi, rtni
_define("pack_half_rtz")  # two f32 to one word
_define("f2i f2u i2f u2f")  # between f32 and 32-bit integers; f2i and f2u saturate
_define("low16 high16")  # a word's half, as a 16-bit value
_define("zext16")  # a 16-bit value's bits, as a word
_define("pack16")  # (low, high)

_define("iadd imul umul_high imul_high imin imax umin umax ieq ine", commutative=True)
_define("and or xor", commutative=True)  # on words or booleans
_define("not")
_define("isub ilt ige ult uge shl ushr ishr bit_count bit_reverse")
_define("ubfe ibfe")  # (value, offset, width), both modulo 32
_define("find_lsb")  # -1 for 0
_define("leading_zeros leading_signs")  # as v_ffbh_u32 and v_ffbh_i32: -1 if there is no such bit
_define("select")  # (condition, if true, if false), of any width

# These depend on which lanes are active, so they do not move across control flow.
_define("ddx ddy ddx_fine ddy_fine", pure=False)  # f32
_define("vote_all vote_any", pure=False)
_define("read_first", pure=False)  # (word, condition): from the first active lane where it holds
_define("is_helper", pure=False)

_define("input")  # attr: Input. 32 bits; 16-bit variables are converted from and to 32 bits
_define("builtin")  # attr: (SPIR-V BuiltIn name, component)
_define("output", pure=False, effect=True)  # (value); attr: (location or BuiltIn name, component)
_define("push_constant")  # (address); attr: Access
_define("descriptor")  # (uniform byte offset); attr: Descriptor
_define("descriptor_word")  # (descriptor); attr: which dword

_define("load_buffer", pure=False)  # (descriptor, address); attr: Access
_define("load_shared load_scratch", pure=False)  # (address)
_define("store_buffer", pure=False, effect=True)  # (descriptor, address, *consecutive values)
_define("store_shared store_scratch", pure=False, effect=True)  # (address, *consecutive values)
_define("atomic_buffer", pure=False, effect=True)  # (descriptor, address, value[, comparand])
_define("atomic_shared", pure=False, effect=True)  # (address, value[, comparand])
_define("image_read", pure=False)  # (image[, sampler], *addresses); attr: ImageAccess; four values
_define("image_write", pure=False, effect=True)  # (image, *addresses, *values)
_define("image_atomic", pure=False, effect=True)  # (image, *addresses, value[, comparand])
_define("barrier", pure=False, effect=True)  # attr: (waits for the workgroup, orders LDS, orders memory)
_define("discard demote", pure=False, effect=True)  # (condition)

# Lowering the interface replaces input, builtin and output with these.
_define("argument")  # attr: (in a VGPR, kind, number)
_define("interpolate")  # (i, j), or no arguments for flat; attr: slot
_define("fetch_vertex")  # (descriptor, index); attr: (offset, bits per channel, channels, number format)
_define("export", pure=False, effect=True)  # (four values, or two packed); attr: target
