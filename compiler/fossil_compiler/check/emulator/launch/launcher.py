"""Runs a compiled shader on a workload."""

from collections.abc import Mapping

import numpy as np

from fossil_compiler.check import workload as api
from fossil_compiler.check.emulator.chips import CHIPS
from fossil_compiler.check.emulator.instruction import Fault
from fossil_compiler.check.emulator.lanes import Array
from fossil_compiler.check.emulator.launch.builtin_driver import builtin_driver
from fossil_compiler.check.emulator.launch.compute import dispatch_workgroups
from fossil_compiler.check.emulator.launch.driver import Driver
from fossil_compiler.check.emulator.launch.fragments import draw_fragments
from fossil_compiler.check.emulator.launch.hardware import Hardware
from fossil_compiler.check.emulator.launch.resources import Resources
from fossil_compiler.check.emulator.launch.vertices import draw_vertices
from fossil_compiler.check.emulator.machine import MAX_STEPS, Trace
from fossil_compiler.interface import CompiledShader


def execute(
    compiled: CompiledShader,
    workload: api.Workload,
    max_steps: int = MAX_STEPS,
    modes: dict[int, set[int]] | None = None,
    driver: Driver = builtin_driver,
) -> api.Result:
    """Raises Fault. If `modes` is given, it gets the MODE values that each instruction ran under."""
    resources = Resources(workload, CHIPS[compiled.target])
    trace = Trace(max_steps, modes=modes)
    hardware = Hardware(compiled, resources, driver(compiled, workload, resources), trace)
    result = api.Result(executed=trace.executed)
    invocations = workload.invocations
    if isinstance(invocations, api.Dispatch):
        dispatch_workgroups(hardware, invocations)
    elif isinstance(invocations, api.Vertices):
        draw_vertices(hardware, invocations, result)
    else:
        draw_fragments(hardware, invocations, result)
    result.instructions = trace.steps
    result.buffers = resources.final_buffers()
    result.images = resources.final_images()
    result.texel_buffers = resources.final_texel_buffers()
    return result


def run_compute(
    compiled: CompiledShader,
    buffers: Mapping[int, Array],
    workgroups: int = 1,
    push_constants: bytes = b"",
    modes: dict[int, set[int]] | None = None,
) -> dict[int, Array]:
    """The final content of set 0's buffers, by binding and in their own types. Storing poison is a fault."""
    dispatch = api.Dispatch((workgroups, 1, 1), [(x, 0, 0) for x in range(workgroups)])
    raw = {(0, binding, 0): np.frombuffer(data.tobytes(), np.uint8) for binding, data in buffers.items()}
    result = execute(compiled, api.Workload("cs", dispatch, raw, push_constants=push_constants), modes=modes)
    final = dict(buffers)
    for (_, binding, _), (data, poisoned) in result.buffers.items():
        if poisoned.any():
            raise Fault("poison", f"byte {poisoned.argmax()} of binding {binding} is undefined")
        final[binding] = data.view(buffers[binding].dtype).reshape(buffers[binding].shape)
    return final
