"""The types that each instruction takes and gives, where its literals have no say in them.

A signature is a test of the result's type and then of each id operand's. It checks what translation relies
on, which is less than the specification demands: signedness, for one, is ignored.
"""

from collections.abc import Callable

from fossil_spirv.errors import Unsupported
from fossil_spirv.types import PHYSICAL, Type

Signature = Callable[..., object]
Test = Callable[[Type], bool]

_SMALL = ("Bool", "Int", "Float", "Vector")


def floats(type: Type) -> bool:
    """These four tests take a scalar or a vector."""
    return type.is_float and type.kind != "Matrix"


def integers(type: Type) -> bool:
    return type.kind in _SMALL and type.width > 1 and not type.is_float


def booleans(type: Type) -> bool:
    return type.width == 1


def numbers(type: Type) -> bool:
    return type.kind in _SMALL and type.width > 1


def _small(type: Type) -> bool:
    return type.kind in _SMALL


def _narrow_floats(type: Type) -> bool:
    return floats(type) and type.width < 64


def _words(type: Type) -> bool:
    return integers(type) and type.width == 32


def _singles(type: Type) -> bool:
    return floats(type) and type.width == 32


def _sized(test: Test, size: int) -> Test:
    return lambda type: type.size == size and test(type)


_integer, _boolean, _word = _sized(integers, 1), _sized(booleans, 1), _sized(_words, 1)
_float, _ballot = _sized(floats, 1), _sized(_words, 4)


def _alike(test: Test) -> Signature:
    """The result and all operands have one type."""
    return lambda result, *operands: test(result) and all(each.shape == result.shape for each in operands)


def _exactly(*tests: Test) -> Signature:
    return lambda *types: all(test(type) for test, type in zip(tests, types, strict=False))


def _converts(gives: Test, takes: Test) -> Signature:
    return lambda result, x: gives(result) and takes(x) and result.size == x.size


def _compares(takes: Test) -> Signature:
    return lambda result, x, y: booleans(result) and takes(x) and x.shape == y.shape and result.size == x.size


def _measures(result: Type, *vectors: Type) -> bool:
    """A scalar from vectors of it."""
    return _float(result) and vectors[0].width == result.width and bool(_alike(floats)(*vectors))


def _scales(kind: str) -> Signature:
    return lambda result, x, factor: (
        (result.kind, result.is_float, x.shape) == (kind, True, result.shape)
        and _float(factor)
        and factor.width == result.width
    )


def _extent(type: Type, is_row: bool) -> tuple[int, int]:
    """Rows and columns."""
    if type.kind == "Matrix":
        return type.element.count, type.count
    return (1, type.count) if is_row else (type.count, 1)


def _product(kinds: tuple[str, str, str], rows: tuple[bool, bool, bool]) -> Signature:
    """`rows` says which of the vectors lie on their side."""

    def holds(*types: Type) -> bool:
        if [(each.kind, each.is_float, each.width) for each in types] != [
            (kind, True, types[0].width) for kind in kinds
        ]:
            return False
        result, left, right = map(_extent, types, rows)
        return left[1] == right[0] and result == (left[0], right[1])

    return holds


def _transposes(result: Type, matrix: Type) -> bool:
    same = result.kind == matrix.kind == "Matrix" and result.width == matrix.width
    return same and _extent(result, False) == _extent(matrix, False)[::-1]


def _square(type: Type) -> bool:
    return type.kind == "Matrix" and type.count == type.element.count


def _pair(holds: Signature) -> Signature:
    """The result is a structure of two, which `holds` gets in its place."""
    return lambda result, *rest: (
        (result.kind, result.count) == ("Struct", 2) and holds(*result.members, *rest)
    )


def _points(pointer: Type) -> bool:
    return pointer.kind == "Pointer"


def _address(pointer: Type) -> bool:
    return pointer.storage == PHYSICAL


def _writable(pointer: Type) -> bool:
    return _points(pointer) and pointer.storage not in ("Input", "UniformConstant", "PushConstant")


def _frexp(mantissa: Type, exponent: Type, x: Type) -> bool:
    return mantissa.shape == x.shape and bool(_converts(integers, floats)(exponent, x))


def _selects(result: Type, condition: Type, x: Type, y: Type) -> bool:
    fits = condition.size == 1 or (result.kind == "Vector" and condition.size == result.size)
    return booleans(condition) and fits and result.shape == x.shape == y.shape


def _shifts(result: Type, x: Type, count: Type) -> bool:
    return result.shape == x.shape and bool(_converts(integers, integers)(x, count))


def _extracts(result: Type, vector: Type, index: Type) -> bool:
    return vector.kind == "Vector" and vector.element.shape == result.shape and _integer(index)


def _inserts(result: Type, vector: Type, component: Type, index: Type) -> bool:
    return result.shape == vector.shape and _extracts(component, vector, index)


def _castable(result: Type, x: Type) -> bool:
    if any(_points(each) and not _address(each) for each in (result, x)):
        raise Unsupported("casts of logical pointers")
    plain = all(each.width > 1 and each.kind != "Matrix" for each in (result, x))
    return plain and result.size * result.width == x.size * x.width


def _atomic(test: Test, semantics: int = 1, gives: bool = True) -> Signature:
    def holds(result: Type, pointer: Type, *rest: Type) -> bool:
        values = [*rest[1 + semantics :], *[result] * gives]
        if pointer.storage in (
            "",
            "Input",
            "Output",
            "Private",
            "Function",
            "UniformConstant",
            "PushConstant",
        ):
            return False
        return all(map(_integer, rest[: 1 + semantics])) and bool(_alike(test)(pointer.element, *values))

    return holds


def _across_lanes(test: Test) -> Signature:
    """The scope, the value, and any lane numbers or cluster size."""
    return lambda result, scope, x, *rest: _alike(test)(result, x) and all(map(_integer, (scope, *rest)))


def _combining(test: Test) -> Signature:
    """A partitioned operation, which translation refuses, has a ballot in place of the cluster size."""
    fits = _across_lanes(test)
    return lambda result, scope, x, *rest: fits(result, scope, x, *(t for t in rest if not _ballot(t)))


def _dot_product(result: Type, x: Type, y: Type, *sums: Type) -> bool:
    operands = _alike(integers)(x, y) and (x.size > 1 or x.width == 32)
    return bool(operands and _alike(_integer)(result, *sums))


def _half_dot_product(result: Type, x: Type, y: Type, total: Type) -> bool:
    return bool(_alike(_sized(floats, 2))(x, y) and x.width == 16 and _alike(_narrow_floats)(result, total))


def _interpolates(*rest: Test) -> Signature:
    return lambda result, pointer, *others: (
        _points(pointer) and _alike(_narrow_floats)(result, pointer.element) and _exactly(*rest)(*others)
    )


def _anything(type: Type) -> bool:
    return True


def _table(rows: dict[str, Signature]) -> dict[str, Signature]:
    return {name: signature for names, signature in rows.items() for name in names.split()}


def _spelt(template: str, *parts: str) -> str:
    return " ".join(template.format(part) for part in parts)


_ORDERS = ("LessThan", "GreaterThan", "LessThanEqual", "GreaterThanEqual")
_MATRIX, _VECTOR = "Matrix", "Vector"

SIGNATURES = _table(
    {
        "FNegate FAdd FSub FMul FDiv FMod FRem FmaKHR": _alike(floats),
        _spelt("DPdx{0} DPdy{0} Fwidth{0}", "", "Fine", "Coarse"): _alike(_narrow_floats),
        "QuantizeToF16": _alike(_singles),
        "SNegate IAdd ISub IMul UDiv UMod SDiv SRem SMod": _alike(integers),
        "BitwiseAnd BitwiseOr BitwiseXor Not BitReverse": _alike(integers),
        "LogicalAnd LogicalOr LogicalNot LogicalEqual LogicalNotEqual": _alike(booleans),
        "ShiftLeftLogical ShiftRightLogical ShiftRightArithmetic": _shifts,
        "BitFieldUExtract BitFieldSExtract BitFieldInsert": lambda *types: (
            _alike(integers)(*types[:-2]) and all(map(_integer, types[-2:]))
        ),
        "IAddCarry ISubBorrow UMulExtended SMulExtended": _pair(_alike(integers)),
        _spelt("FOrd{0} FUnord{0}", "Equal", "NotEqual", *_ORDERS): _compares(floats),
        _spelt("U{0} S{0}", *_ORDERS) + " IEqual INotEqual": _compares(integers),
        "IsNan IsInf": _converts(booleans, floats),
        "Any All": _exactly(_boolean, booleans),
        "ConvertFToS ConvertFToU": _converts(integers, floats),
        "ConvertSToF ConvertUToF": _converts(floats, integers),
        "FConvert": _converts(floats, floats),
        "UConvert SConvert BitCount": _converts(integers, integers),
        "Bitcast": _castable,
        "ConvertUToPtr": _exactly(_address, _integer),
        "ConvertPtrToU": _exactly(_integer, _address),
        "Dot": _measures,
        _spelt("{0}Dot {0}DotAccSat", "S", "U", "SU"): _dot_product,
        "FDot2MixAcc32VALVE FDot2MixAcc16VALVE": _half_dot_product,
        "VectorTimesScalar": _scales(_VECTOR),
        "MatrixTimesScalar": _scales(_MATRIX),
        "MatrixTimesVector": _product((_VECTOR, _MATRIX, _VECTOR), (False, False, False)),
        "VectorTimesMatrix": _product((_VECTOR, _VECTOR, _MATRIX), (True, True, False)),
        "MatrixTimesMatrix": _product((_MATRIX, _MATRIX, _MATRIX), (False, False, False)),
        "OuterProduct": _product((_MATRIX, _VECTOR, _VECTOR), (False, False, True)),
        "Transpose": _transposes,
        "CopyObject CopyLogical ExpectKHR": _alike(_anything),
        "Select": _selects,
        "VectorExtractDynamic": _extracts,
        "VectorInsertDynamic": _inserts,
        "Load": lambda result, pointer, *_: _points(pointer) and pointer.element.shape == result.shape,
        "Store": lambda _, pointer, x, *__: _writable(pointer) and pointer.element.shape == x.shape,
        "CopyMemory": lambda _, target, source, *__: (
            _writable(target) and _points(source) and target.element.shape == source.element.shape
        ),
        "ControlBarrier MemoryBarrier": lambda _, *operands: all(map(_integer, operands)),
        "AtomicLoad AtomicExchange": _atomic(_sized(numbers, 1)),
        "AtomicStore": _atomic(_sized(numbers, 1), gives=False),
        "AtomicCompareExchange": _atomic(_integer, semantics=2),
        _spelt("Atomic{}", "IIncrement", "IDecrement", "IAdd", "ISub", "And", "Or", "Xor"): _atomic(_integer),
        "AtomicSMin AtomicUMin AtomicSMax AtomicUMax": _atomic(_integer),
        "AtomicFAddEXT AtomicFMinEXT AtomicFMaxEXT": _atomic(floats),
        "IsHelperInvocationEXT": _exactly(_boolean),
        "ImageSparseTexelsResident": _exactly(_boolean, _word),
        "GroupNonUniformElect": _exactly(_boolean, _integer),
        "GroupNonUniformAll GroupNonUniformAny": _exactly(_boolean, _integer, _boolean),
        "GroupNonUniformAllEqual": _exactly(_boolean, _integer, _small),
        "GroupNonUniformBallot": _exactly(_ballot, _integer, _boolean),
        "GroupNonUniformInverseBallot": _exactly(_boolean, _integer, _ballot),
        "GroupNonUniformBallotBitExtract": _exactly(_boolean, _integer, _ballot, _integer),
        _spelt("GroupNonUniformBallot{}", "BitCount", "FindLSB", "FindMSB"): _exactly(
            _integer, _integer, _ballot
        ),
        _spelt("GroupNonUniformBroadcast{}", "", "First"): _across_lanes(_small),
        _spelt("GroupNonUniformShuffle{}", "", "Xor", "Up", "Down"): _across_lanes(_small),
        _spelt("GroupNonUniform{}", "QuadBroadcast", "QuadSwap", "RotateKHR"): _across_lanes(_small),
        _spelt("GroupNonUniform{}", "IAdd", "IMul", "SMin", "UMin", "SMax", "UMax"): _combining(integers),
        _spelt("GroupNonUniformBitwise{}", "And", "Or", "Xor"): _combining(integers),
        _spelt("GroupNonUniformLogical{}", "And", "Or", "Xor"): _combining(booleans),
        _spelt("GroupNonUniformF{}", "Add", "Mul", "Min", "Max"): _combining(floats),
        "SubgroupAllKHR SubgroupAnyKHR": _exactly(_boolean, _boolean),
        "GroupNonUniformQuadAllKHR GroupNonUniformQuadAnyKHR": _exactly(_boolean, _boolean),
        "SubgroupAllEqualKHR": _exactly(_boolean, _small),
        "SubgroupBallotKHR": _exactly(_ballot, _boolean),
        "SubgroupFirstInvocationKHR": _alike(_small),
        "SubgroupReadInvocationKHR": lambda *types: _alike(_small)(*types[:2]) and _integer(types[2]),
    }
)

GLSL_SIGNATURES = _table(
    {
        "Round RoundEven Trunc FAbs FSign Floor Ceil Fract Sqrt InverseSqrt": _alike(floats),
        "FMin FMax FClamp NMin NMax NClamp FMix Step SmoothStep Fma": _alike(floats),
        "Normalize FaceForward Reflect": _alike(floats),
        "Radians Degrees Pow Exp Log Exp2 Log2 Atan2": _alike(_narrow_floats),
        "Sin Cos Tan Asin Acos Atan Sinh Cosh Tanh Asinh Acosh Atanh": _alike(_narrow_floats),
        "SAbs SSign UMin SMin UMax SMax UClamp SClamp": _alike(integers),
        "FindILsb FindSMsb FindUMsb": _converts(integers, integers),
        "Cross": _alike(_sized(floats, 3)),
        "Length Distance": _measures,
        "Refract": lambda *types: _alike(floats)(*types[:3]) and _float(types[3]),
        "Determinant": lambda result, x: _square(x) and _float(result) and result.width == x.width,
        "MatrixInverse": _alike(_square),
        "Modf": lambda result, x, whole: _writable(whole) and _alike(floats)(result, x, whole.element),
        "ModfStruct": _pair(_alike(floats)),
        "Frexp": lambda result, x, exponent: _writable(exponent) and _frexp(result, exponent.element, x),
        "FrexpStruct": _pair(_frexp),
        "Ldexp": lambda result, x, exponent: _frexp(result, exponent, x),
        "PackSnorm4x8 PackUnorm4x8": _exactly(_word, _sized(_singles, 4)),
        "PackSnorm2x16 PackUnorm2x16 PackHalf2x16": _exactly(_word, _sized(_singles, 2)),
        "UnpackSnorm4x8 UnpackUnorm4x8": _exactly(_sized(_singles, 4), _word),
        "UnpackSnorm2x16 UnpackUnorm2x16 UnpackHalf2x16": _exactly(_sized(_singles, 2), _word),
        "PackDouble2x32 UnpackDouble2x32": _castable,
        "InterpolateAtCentroid": _interpolates(),
        "InterpolateAtSample": _interpolates(_word),
        "InterpolateAtOffset": _interpolates(_sized(_narrow_floats, 2)),
    }
)
