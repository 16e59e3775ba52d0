"""The driver that docs/compiler/abi.md describes, for the built-in compiler's code."""

import numpy as np

from fossil_check.binary import Binary, Binding, Launch
from fossil_check.emulator.launch.driver import Key, Setup
from fossil_check.emulator.launch.resources import Resources
from fossil_check.workload import Descriptor, Dispatch, Fragments, Vertices, Workload

_SAMPLER_OFFSET = 32
_TWO_NANS = 0x7E007E00


def builtin_driver(compiled: Binary, workload: Workload, resources: Resources) -> Setup:
    launch, invocations = compiled.launch, workload.invocations
    setup = Setup({("view_index", 0): workload.view_index}, undefined=frozenset({"push_constant"}))
    setup.packed_targets = launch.packed_targets
    scalars = setup.scalars
    pushed = workload.push_constants + bytes(-len(workload.push_constants) % 4)
    for number, dword in enumerate(np.frombuffer(pushed, np.uint32).tolist()):
        scalars["push_constant", number] = dword
    for kind, number, _ in launch.sgpr_arguments:
        if kind == "set":
            bindings = [binding for binding in launch.bindings if binding.set == number]
            scalars[kind, number] = _descriptor_set(bindings, workload, resources)
        elif kind == "push_constants":
            scalars[kind, number] = resources.pointer(pushed)
        elif kind == "driver_table":
            scalars[kind, number] = _driver_table(launch, workload, resources)
    if isinstance(invocations, Dispatch):
        scalars |= {("workgroup_count", axis): invocations.count[axis] for axis in range(3)}
    elif isinstance(invocations, Vertices):
        scalars |= _vertex_arguments(launch, invocations, resources)
    else:
        _give_parameters(launch, invocations, setup)
    return setup


def _give_parameters(launch: Launch, fragments: Fragments, setup: Setup) -> None:
    for location, component, slot, _ in launch.varyings:
        corners = fragments.varyings.get((location, component))
        if slot is None or corners is None:
            continue
        if (half := launch.varying_halves.get((location, component))) is not None:
            halves = setup.parameters.get(slot, np.full(corners.shape, _TWO_NANS, np.uint32)).view(np.float16)
            with np.errstate(over="ignore"):
                halves[:, half::2] = corners.view(np.float32)
            corners = halves.view(np.uint32)
            setup.packed_parameters |= {slot // 4}
        if location in launch.per_vertex:
            setup.per_vertex_parameters |= {slot // 4}
        setup.parameters[slot] = corners


def _driver_table(launch: Launch, workload: Workload, resources: Resources) -> int:
    invocations = workload.invocations
    positions = invocations.sample_positions.tobytes() if isinstance(invocations, Fragments) else b""
    table = resources.scratch(launch.wave_size) + resources.buffer_of(launch.constant_data)
    table += resources.buffer_of(positions)
    if launch.ngg and resources.chip.has_attribute_ring:
        table += resources.attribute_ring(max(launch.parameters, 1))
    return resources.pointer(table)


def _vertex_arguments(launch: Launch, vertices: Vertices, resources: Resources) -> dict[Key, int]:
    bindings = [attribute.binding for attribute in launch.attributes] + list(vertices.buffers)
    table = bytearray(16 * (max(bindings, default=0) + 1))
    for binding, (data, stride) in vertices.buffers.items():
        address = resources.memory.allocate(data.tobytes())
        table[16 * binding : 16 * binding + 16] = resources.buffer(address, data.nbytes, stride)
    return {
        ("vertex_buffers", 0): resources.pointer(bytes(table)),
        ("base_vertex", 0): vertices.base_vertex,
        ("base_instance", 0): vertices.base_instance,
        ("draw_index", 0): vertices.draw_index,
    }


def _descriptor_set(bindings: list[Binding], workload: Workload, resources: Resources) -> int:
    table = bytearray(max((b.offset + b.stride * b.elements for b in bindings), default=0))
    for binding in bindings:
        for key, offset, descriptor in _descriptors(binding, workload, resources):
            start = binding.offset + key[2] * binding.stride + offset
            table[start : start + len(descriptor)] = descriptor
    return resources.pointer(bytes(table))


def _descriptors(
    binding: Binding, workload: Workload, resources: Resources
) -> list[tuple[Descriptor, int, bytes]]:
    def is_here(key: Descriptor) -> bool:
        return key[:2] == (binding.set, binding.binding) and key[2] < binding.elements

    if binding.kind == "buffer":
        return [(key, 0, resources.bound_buffer(key)) for key in filter(is_here, workload.buffers)]
    if binding.kind == "texel":
        return [(key, 0, resources.texel_buffer(key)) for key in filter(is_here, workload.texel_buffers)]
    return [(key, 0, resources.image(key)) for key in filter(is_here, workload.images)] + [
        (key, _SAMPLER_OFFSET, resources.sampler(key)) for key in filter(is_here, workload.samplers)
    ]
