"""Runs a compiled shader on a workload."""

from fossil_check import workload as api
from fossil_check.binary import Binary
from fossil_check.emulator.chips import CHIPS
from fossil_check.emulator.launch.compute import dispatch_workgroups
from fossil_check.emulator.launch.driver import Driver
from fossil_check.emulator.launch.fragments import draw_fragments
from fossil_check.emulator.launch.hardware import Hardware
from fossil_check.emulator.launch.resources import Resources
from fossil_check.emulator.launch.vertices import draw_vertices
from fossil_check.emulator.machine import MAX_STEPS, Trace, Watched


def execute(
    compiled: Binary,
    workload: api.Workload,
    driver: Driver,
    max_steps: int = MAX_STEPS,
    modes: dict[int, set[int]] | None = None,
    watched: Watched | None = None,
) -> api.Result:
    """Raises Fault. If `modes` is given, it gets the MODE values that each instruction ran under."""
    trace = Trace(max_steps, modes=modes, watched=watched or {})
    result = _run(compiled, workload, driver, trace)
    if sum(each.rewind() for each in trace.races):
        return _run(compiled, workload, driver, Trace(max_steps, races=trace.races))
    return result


def _run(compiled: Binary, workload: api.Workload, driver: Driver, trace: Trace) -> api.Result:
    resources = Resources(workload, CHIPS[compiled.target])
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
