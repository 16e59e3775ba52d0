"""Descriptors, buffers, physical addresses, push constants, shared memory and scratch."""

from collections.abc import Iterator
from itertools import pairwise

from fossil_compiler.abi.tables import TABLE_POINTERS
from fossil_compiler.interface import ADDRESS_HIGH
from fossil_compiler.ir.nodes import Node
from fossil_compiler.ir.opcodes import DRIVER_TABLE, Access, Descriptor, ImageAccess
from fossil_compiler.isa.opcodes import OPCODES
from fossil_compiler.isel.lanes import without_helpers
from fossil_compiler.isel.load_groups import alignment, span
from fossil_compiler.isel.selection import CONST, Selection, selects
from fossil_compiler.isel.wide import vector_sum, words_of
from fossil_compiler.mir.model import CONSTANT, M0, NONE, SGPR, VGPR, Fields, Instr, Value, constant

ZERO = constant(0)
_WIDTH = {1: "dword", 2: "dwordx2", 3: "dwordx3", 4: "dwordx4", 8: "dwordx8", 16: "dwordx16"}
_LDS_ATOMICS = {
    "add": "add_u32",
    "sub": "sub_u32",
    "smin": "min_i32",
    "umin": "min_u32",
    "smax": "max_i32",
    "umax": "max_u32",
    "and": "and_b32",
    "or": "or_b32",
    "xor": "xor_b32",
    "add_f32": "add_f32",
    "fmin": "min_f32",
    "fmax": "max_f32",
    "swap": "wrxchg_b32",
    "cmpswap": "cmpst_b32",
}


def _variable_part(s: Selection, address: Node) -> Value:
    return ZERO if address.op is CONST else s.value(address)


def _constant_part(access: Node, address: Node) -> int:
    return int(access.attr.offset + (address.attr if address.op is CONST else 0)) & 0xFFFFFFFF


def with_read_policy(s: Selection, fields: Fields, access: Access | ImageAccess) -> Fields:
    if access.coherent:
        return fields._replace(glc=True, dlc=s.target.coherent_loads_need_dlc)
    return fields._replace(readonly=access.readonly)


def with_write_policy(s: Selection, fields: Fields, access: Access | ImageAccess) -> Fields:
    return fields._replace(glc=True) if access.coherent and s.target.coherent_stores_need_glc else fields


def _distribute(s: Selection, group: list[Node], start: int, words: list[Value]) -> None:
    """Give each load of a group its part of the words that were loaded from `start`."""
    for load in group:
        offset, size = span(load)
        s.values[load] = _part(s, words[(offset - start) >> 2], (offset - start) & 3, size, load.bits)


def _part(s: Selection, word: Value, byte: int, size: int, bits: int) -> Value:
    if size == 4:
        return word
    if bits == 16:
        return s.half(word, byte == 2)
    if word.kind == SGPR:
        return s.salu("s_bfe_u32", word, constant(8 * size << 16 | 8 * byte))
    return s.valu("v_bfe_u32", word, constant(8 * byte), constant(8 * size))


def _scalar_load(
    s: Selection, kind: str, base: Value, variable: Value, offset: int, defs: list[Value]
) -> None:
    if offset >= 1 << 20 or (variable.kind != CONSTANT and not s.target.scalar_offset_sum):
        variable, offset = s.add(variable, constant(offset)), 0
        if variable.kind == CONSTANT:
            variable = s.salu("p_copy", variable)
    elif variable.kind == CONSTANT:
        variable = NONE
    name = f"s_{kind}_{_WIDTH[sum(value.size for value in defs) >> 2]}"
    s.emit(name, defs, [base, variable], Fields(offset=offset))


def _scalar_group(s: Selection, node: Node, kind: str, base: Value) -> None:
    group = s.load_groups.get(node, [node])
    start, (last, size) = span(group[0])[0] & ~3, span(group[-1])
    count = 1 << ((last + size - start - 1) >> 2).bit_length()
    words = [s.program.temp(SGPR) for _ in range(count)]
    address = node.args[-1]
    _scalar_load(s, kind, base, ZERO if address.op is CONST else s.scalar(address), start, words)
    _distribute(s, group, start, words)


def _table(s: Selection, descriptor: Descriptor) -> Value:
    if descriptor.set in TABLE_POINTERS:
        return s.pointer(TABLE_POINTERS[descriptor.set])
    return s.pointer("set", descriptor.set)


@selects("descriptor")
def _descriptor(s: Selection, node: Node) -> None:
    if node in s.values:
        return
    group = s.load_groups.get(node, [node])
    spans = [span(load) for load in group]
    if any(a + size != b for (a, size), (b, _) in pairwise(spans)):
        group, spans = [node], [span(node)]
        s.load_groups.update({load: [load] for load in s.load_groups[node]})
    for load, (_, size) in zip(group, spans, strict=True):
        s.values[load] = s.program.temp(SGPR, size)
    variable = ZERO if node.args[0].op is CONST else s.scalar(node.args[0])
    _scalar_load(s, "load", _table(s, node.attr), variable, spans[0][0], [s.values[load] for load in group])


@selects("descriptor_word")
def _descriptor_word(s: Selection, node: Node) -> Value:
    return s.extract(s.value(node.args[0]), 4 * node.attr, 4)


@selects("push_constant")
def _push_constant(s: Selection, node: Node) -> None:
    if node in s.values:
        return
    address = node.args[0]
    if node in s.level:
        words = (s.argument("push_constants"), constant(ADDRESS_HIGH & 0xFFFF), constant(-1))
        descriptor = s.salu("p_concat", *words, constant(s.target.raw_buffer_flags), size=16)
        # A descriptor has 48 address bits, and the hardware extends their sign.
        _vector_group(s, node, descriptor)
    elif node.attr.size == 4 or address.op is CONST or node.attr.align >= 4:
        _scalar_group(s, node, "load", s.pointer("push_constants"))
    else:
        byte = s.add(s.scalar(address), constant(node.attr.offset))
        word = s.program.temp(SGPR)
        _scalar_load(
            s, "load", s.pointer("push_constants"), s.salu("s_and_b32", byte, constant(-4)), 0, [word]
        )
        word = s.salu("s_lshr_b32", word, s.salu("s_lshl_b32", byte, constant(3)))
        s.values[node] = _part(s, word, 0, node.attr.size, node.bits)


def _global_operands(s: Selection, base: Value, variable: Value, offset: int) -> tuple[list[Value], Fields]:
    immediate = offset & s.target.global_offsets
    variable = s.add(variable, constant(offset - immediate))
    if base.kind == SGPR and s.target.global_offsets:
        return [base, NONE, variable], Fields(offset=immediate)
    key = (base, variable.bits if variable.kind == CONSTANT else variable)
    if key[1] and key not in s.memo:
        s.memo[key] = vector_sum(s, "add", words_of(s, base), (variable, ZERO))
    return [NONE, NONE, s.memo.get(key, base)], Fields(offset=immediate)


def _buffer_operands(
    s: Selection, descriptor: Value | None, variable: Value, offset: int
) -> tuple[list[Value], Fields]:
    """A buffer instruction's address. Without a descriptor it is in scratch; a 64-bit one is an address."""
    if descriptor is not None and descriptor.size == 8:
        return _global_operands(s, descriptor, variable, offset)
    excess, soffset = constant(offset & ~0xFFF), ZERO
    if descriptor is None and s.target.flat_scratch:
        address = s.add(variable, excess)
        if address.kind == CONSTANT:
            address = s.salu("p_copy", address) if address.bits else NONE
        srcs = [address, NONE, NONE] if address.kind == SGPR else [NONE, NONE, address]
        return srcs, Fields(offset=offset & 0xFFF)
    if descriptor is None:
        if "scratch" not in s.memo:
            s.memo["scratch"] = s.program.temp(SGPR, 16)
            _scalar_load(s, "load", _table(s, Descriptor(DRIVER_TABLE, 0)), ZERO, 0, [s.memo["scratch"]])
        descriptor, soffset = s.memo["scratch"], s.argument("scratch_offset")
        variable = s.add(variable, excess)
    elif variable.kind == VGPR:
        soffset = excess
    else:
        variable, soffset = ZERO, s.add(variable, excess)
    offen = variable.kind != CONSTANT or variable.bits != 0
    return [descriptor, soffset, variable if offen else NONE], Fields(offset=offset & 0xFFF, offen=offen)


def _unit(s: Selection, descriptor: Value | None) -> str:
    if descriptor is None:
        return "scratch" if s.target.flat_scratch else "buffer"
    return "global" if descriptor.size == 8 else "buffer"


def _narrow_result(s: Selection, node: Node, word: Value) -> Value:
    return s.half(word, False) if node.bits == 16 else word


def _vector_group(s: Selection, node: Node, descriptor: Value | None) -> None:
    group = s.load_groups.get(node, [node])
    start, size = span(group[0])
    extent = max(sum(span(load)) for load in group) - start
    srcs, fields = _buffer_operands(s, descriptor, _variable_part(s, node.args[-1]), start)
    fields = with_read_policy(s, fields, node.attr)
    words = [s.program.temp(VGPR) for _ in range(extent + 3 >> 2)]
    if extent < 4:
        s.emit(f"{_unit(s, descriptor)}_load_{'ubyte' if size == 1 else 'ushort'}", words, srcs, fields)
        for load in group:
            s.values[load] = _narrow_result(s, load, words[0])
    else:
        s.emit(f"{_unit(s, descriptor)}_load_{_WIDTH[len(words)]}", words, srcs, fields)
        _distribute(s, group, start, words)


@selects("load_buffer load_global")
def _load_buffer(s: Selection, node: Node) -> None:
    if node in s.values:
        return
    base = s.value(node.args[0])
    if node in s.level:
        _vector_group(s, node, base)
    elif base.size == 8:
        _scalar_group(s, node, "load", s.salu("p_copy", base, size=8) if base.kind == CONSTANT else base)
    else:
        _scalar_group(s, node, "buffer_load", base)


@selects("load_scratch")
def _load_scratch(s: Selection, node: Node) -> None:
    _vector_group(s, node, None)


def _store_pieces(
    s: Selection, node: Node, address: Node, values: tuple[Node, ...]
) -> Iterator[tuple[int, int, list[Value]]]:
    """A store's data as runs of (offset, bytes per value, values); aligned halves pair into words."""
    offset, size = _constant_part(node, address), node.attr.size
    data = [s.value(value) for value in values]
    if size == 2 and len(data) > 1 and alignment(node, address, offset) >= 4:
        halves = [value if value.size == 2 else s.half(value, False) for value in data]
        words = [s.valu("p_concat", *halves[i : i + 2]) for i in range(0, len(data) - 1, 2)]
        yield offset, 4, words
        offset, data = offset + 4 * len(words), data[2 * len(words) :]
    if size == 4:
        yield offset, 4, data
    else:
        for i, value in enumerate(data):
            yield offset + i * size, size, [value]


def _buffer_stores(s: Selection, node: Node, descriptor: Value | None, args: tuple[Node, ...]) -> None:
    most = (
        1 if descriptor is None and not s.target.flat_scratch else 4
    )  # the buffer interleaves lanes' dwords
    for offset, size, data in _store_pieces(s, node, args[0], args[1:]):
        for i in range(0, len(data), most):
            piece = data[i : i + most]
            srcs, fields = _buffer_operands(s, descriptor, _variable_part(s, args[0]), offset + 4 * i)
            width = _WIDTH[len(piece)] if size == 4 else "short" if size == 2 else "byte"
            s.emit(
                f"{_unit(s, descriptor)}_store_{width}",
                [],
                srcs + piece,
                with_write_policy(s, fields, node.attr),
            )


@selects("store_buffer store_global")
def _store_buffer(s: Selection, node: Node) -> None:
    with without_helpers(s):
        _buffer_stores(s, node, s.value(node.args[0]), node.args[1:])


@selects("store_scratch")
def _store_scratch(s: Selection, node: Node) -> None:
    _buffer_stores(s, node, None, node.args)


def emit_atomic(s: Selection, node: Node, name: str, srcs: list[Value], fields: Fields) -> Value | None:
    """A buffer or image atomic, which returns the old value only if it is used."""
    result = s.program.temp(VGPR, node.bits >> 3) if s.uses[node] else None
    with without_helpers(s):
        s.emit(name, [result] if result else [], srcs, fields._replace(glc=result is not None))
    return result


@selects("atomic_buffer atomic_global")
def _atomic_buffer(s: Selection, node: Node) -> Value | None:
    descriptor, address, *data = node.args
    srcs, fields = _buffer_operands(
        s, s.value(descriptor), _variable_part(s, address), _constant_part(node, address)
    )
    srcs += [s.value(value) for value in data]
    name = f"{_unit(s, s.value(descriptor))}_atomic_{node.attr.atomic}" + "_x2" * (node.bits == 64)
    return emit_atomic(s, node, name, srcs, fields)


def _lds_address(s: Selection, address: Node, offset: int) -> tuple[Value, int]:
    if s.target.lds_bounded_by_m0 and not s.prologue:
        s.prologue.append(Instr(OPCODES["p_copy"], [M0], [constant(-1)]))
    return s.add(_variable_part(s, address), constant(offset & ~0xFFFF)), offset & 0xFFFF


@selects("load_shared")
def _load_shared(s: Selection, node: Node) -> None:
    if node in s.values:
        return
    group = s.load_groups.get(node, [node])
    start, size = span(group[0])
    extent = max(sum(span(load)) for load in group) - start
    address, offset = _lds_address(s, node.args[0], start)
    if len(group) == 2 and size == 4 and span(group[1])[0] > start + 4:
        pair = [s.program.temp(VGPR), s.program.temp(VGPR)]
        s.emit("ds_read2_b32", pair, [address], Fields(offset0=start >> 2, offset1=span(group[1])[0] >> 2))
        s.values.update(zip(group, pair, strict=True))
        return
    words = [s.program.temp(VGPR) for _ in range(extent + 3 >> 2)]
    if extent < 4:
        s.emit(f"ds_read_u{8 * size}", words, [address], Fields(offset=offset))
        for load in group:
            s.values[load] = _narrow_result(s, load, words[0])
        return
    if extent != 8 or alignment(node, node.args[0], start) >= 8:
        s.emit(f"ds_read_b{8 * extent}", words, [address], Fields(offset=offset))
    elif offset < 1020:
        s.emit("ds_read2_b32", words, [address], Fields(offset0=offset >> 2, offset1=(offset >> 2) + 1))
    else:
        for i, word in enumerate(words):
            address, offset = _lds_address(s, node.args[0], start + 4 * i)
            s.emit("ds_read_b32", [word], [address], Fields(offset=offset))
    _distribute(s, group, start, words)


@selects("store_shared")
def _store_shared(s: Selection, node: Node) -> None:
    for start, size, data in _store_pieces(s, node, node.args[0], node.args[1:]):
        while data:
            aligned = alignment(node, node.args[0], start)
            address, offset = _lds_address(s, node.args[0], start)
            count = min(len(data), max(aligned >> 2, 1))
            if count == 1 < len(data) and offset < 1020:
                count = 2
                offsets = Fields(offset0=offset >> 2, offset1=(offset >> 2) + 1)
                s.emit("ds_write2_b32", [], [address, *data[:2]], offsets)
            else:
                s.emit(f"ds_write_b{8 * size * count}", [], [address, *data[:count]], Fields(offset=offset))
            start, data = start + 4 * count, data[count:]


@selects("atomic_shared")
def _atomic_shared(s: Selection, node: Node) -> Value | None:
    address, offset = _lds_address(s, node.args[0], _constant_part(node, node.args[0]))
    data = [s.value(value) for value in node.args[1:]]
    if s.target.lds_compares_first:
        data.reverse()
    verb, kind = _LDS_ATOMICS[node.attr.atomic].replace("32", str(node.bits)).split("_")
    if not s.uses[node] and verb != "wrxchg":
        s.emit(f"ds_{verb}_{kind}", [], [address, *data], Fields(offset=offset))
        return None
    result = s.program.temp(VGPR, node.bits >> 3)
    s.emit(f"ds_{verb}_rtn_{kind}", [result], [address, *data], Fields(offset=offset))
    return result


@selects("barrier")
def _barrier(s: Selection, node: Node) -> None:
    workgroup, lds, memory = node.attr
    x, y, z = s.program.launch.workgroup_size
    several_waves = x * y * z > s.wave.size
    s.emit("p_barrier", [], [], Fields(lds=lds and several_waves, memory=memory))
    if workgroup and several_waves:
        s.emit("s_barrier", [], [])
