"""What floating-point IR computes, exactly, for all lanes at once. It shares no code with the compiler."""

import numpy as np

TYPES = {16: (np.uint16, np.float16), 32: (np.uint32, np.float32)}
ROUND = {"rtne": np.rint, "rtz": np.trunc, "rtpi": np.ceil, "rtni": np.floor}


def to_number(bits, width):
    unsigned, floating = TYPES[width]
    with np.errstate(invalid="ignore"):
        return bits.astype(unsigned).view(floating).astype(np.float64)


def to_bits(numbers, width):
    unsigned, floating = TYPES[width]
    return numbers.astype(floating).view(unsigned).astype(np.uint32)


def flushed(numbers, width):
    return np.where(abs(numbers) < np.finfo(TYPES[width][1]).tiny, np.copysign(0, numbers), numbers)


def sticky_sum(a, b):
    """a + b in f64 rounded to odd, which a later rounding to 32 bits or fewer cannot tell from exact."""
    total = a + b
    error = (a - (total - (total - a))) + (b - (total - a))
    nudge = np.isfinite(total) & (error != 0) & (total.view(np.uint64) & 1 == 0)
    return np.where(nudge, np.nextafter(total, np.copysign(np.inf, error)), total)


def rounded(numbers, width, rounding, clamp_overflow=False):
    info = np.finfo(TYPES[width][1])
    quantum = np.ldexp(1.0, np.maximum(np.frexp(numbers)[1] - 1, info.minexp) - info.nmant)
    result = ROUND[rounding](numbers / quantum) * quantum
    outward = {"rtne": True, "rtz": False, "rtpi": numbers > 0, "rtni": numbers < 0}[rounding]
    overflow = np.copysign(np.where(outward & (not clamp_overflow), np.inf, float(info.max)), numbers)
    return np.where(np.isfinite(numbers) & (abs(result) > float(info.max)), overflow, result)


def lesser(a, b):
    return np.where((a == b) & np.signbit(b), b, np.where(a == b, a, np.fmin(a, b)))


ARITHMETIC = {
    "fadd": sticky_sum,
    "fmul": np.multiply,
    "fmul_legacy": lambda a, b: np.where((a == 0) | (b == 0), 0.0, a * b),
    "ffma": lambda a, b, c: sticky_sum(a * b, c),
    "ffma_legacy": lambda a, b, c: sticky_sum(np.where((a == 0) | (b == 0), 0.0, a * b), c),
    "fmin": lesser,
    "fmax": lambda a, b: -lesser(-a, -b),
    "fsat": lambda a: np.where(a > 0, np.minimum(a, 1), 0.0),
    "ffloor": np.floor,
    "f2f32": lambda a: a,
    "f2f16": lambda a: a,
}
COMPARES = {"flt": np.less, "fge": np.greater_equal, "feq": np.equal, "fne": np.not_equal}
BITS = {
    "iadd": np.add,
    "imul": np.multiply,
    "and": np.bitwise_and,
    "shl": np.left_shift,
    "ishr": lambda a, count: (a.view(np.int32) >> count.view(np.int32)).view(np.uint32),
    "ult": np.less,
    "ieq": np.equal,
    "select": np.where,
    "low16": lambda word: word & 0xFFFF,
    "high16": lambda word: word >> 16,
    "zext16": lambda half: half,
    "pack16": lambda low, high: low | high << 16,
}


class Reference:
    """`fuse` says which argument of an imprecise add is tried first as an unrounded product, if any."""

    def __init__(self, function, memory, push_constants, fuse=None):
        self.function, self.push_constants, self.fuse = function, push_constants, fuse
        self.memory = {binding: rows.copy() for binding, rows in memory.items()}  # a row of words per lane
        self.lanes = np.arange(len(memory[0]), dtype=np.uint32)
        self.values = {}
        with np.errstate(all="ignore"):
            self.region(function.body, np.ones(len(self.lanes), bool), [], [])

    def bits(self, node):
        if node.op.name in ("const", "undef"):
            return np.full_like(self.lanes, node.attr or 0)
        return self.values[node]

    def flushes(self, width):
        return (
            self.function.float16.denormals == "flush"
            if width == 16
            else self.function.float32.denormals != "preserve"
        )

    def number(self, node):
        numbers = to_number(self.bits(node), node.bits)
        return flushed(numbers, node.bits) if self.flushes(node.bits) else numbers

    def unrounded(self, node):
        name = node.op.name
        if name in ("fneg", "fabs"):
            product = self.unrounded(node.args[0])
            return None if product is None else -product if name == "fneg" else abs(product)
        if name in ("fmul", "fmul_legacy") and not node.precise:
            return ARITHMETIC[name](*map(self.number, node.args))
        return None

    def arithmetic(self, node):
        arguments = [self.number(arg) for arg in node.args]
        if node.op.name == "fadd" and self.fuse is not None and not node.precise:
            for side in (self.fuse, 1 - self.fuse):
                if (product := self.unrounded(node.args[side])) is not None:
                    arguments[side] = product
                    break
        narrow = node.bits == 16
        controls = self.function.float16 if narrow else self.function.float32
        rounding = node.attr or controls.rounding or "rtne"
        exact = ARITHMETIC[node.op.name](*arguments)
        result = rounded(exact, node.bits, rounding, narrow and self.function.fp16_overflow_clamp)
        return to_bits(flushed(result, node.bits) if self.flushes(node.bits) else result, node.bits)

    def narrowed(self, numbers, rounding):
        result = rounded(numbers, 16, rounding, False)
        return to_bits(flushed(result, 16) if self.flushes(16) else result, 16)

    def access(self, node, active):
        rows = self.memory[node.args[0].attr.offset // 16].view(TYPES[8 * node.attr.size][0])
        column = node.attr.offset // node.attr.size
        if node.op.name == "load_buffer":
            return rows[:, column].astype(np.uint32)
        rows[active, column] = self.bits(node.args[2])[active]
        return None

    def value(self, node, active):
        name = node.op.name
        if name in ARITHMETIC:
            return self.arithmetic(node)
        if name == "pack_half_rtz":
            low, high = (self.narrowed(self.number(arg), "rtz") for arg in node.args)
            return low | high << 16
        if name in COMPARES:
            return COMPARES[name](*map(self.number, node.args))
        if name in BITS:
            return BITS[name](*map(self.bits, node.args))
        if name in ("fneg", "fabs"):
            sign = np.uint32(1 << node.bits - 1)
            return self.bits(node.args[0]) ^ sign if name == "fneg" else self.bits(node.args[0]) & ~sign
        if name == "builtin":
            return self.lanes % 64 if node.attr[0] == "LocalInvocationId" else self.lanes // 64
        if name == "push_constant":
            return np.full_like(self.lanes, self.push_constants[node.attr.offset // 4])
        return None if name == "descriptor" else self.access(node, active)

    def assign(self, phis, args, active):
        for phi, bits in zip(phis, [self.bits(arg) for arg in args], strict=True):
            self.values[phi] = np.where(active, bits, self.values.get(phi, bits))

    def region(self, nodes, active, yields_to, breaks_to):
        """Returns the lanes that reach its `yield`."""
        for node in nodes:
            name = node.op.name
            if name == "if":
                taken = self.bits(node.args[0]).astype(bool)
                arms = ((node.then, active & taken), (node.otherwise, active & ~taken))
                active = np.logical_or(
                    *(self.region(arm, lanes, node.results, breaks_to) for arm, lanes in arms)
                )
            elif name == "loop":
                self.assign(node.params, node.args, active)
                looping = active
                while (looping := self.region(node.body, looping, node.params, node.results)).any():
                    pass
            elif name in ("yield", "break"):
                self.assign(yields_to if name == "yield" else breaks_to, node.args, active)
                return active & (name == "yield")
            else:
                self.values[node] = self.value(node, active)
        return active
