"""Running code that follows the built-in compiler's ABI on the emulator."""

import numpy as np

from fossil_check import emulator
from fossil_check.drivers.builtin.driver import builtin_driver
from fossil_check.emulator.machine import MAX_STEPS
from fossil_check.workload import Dispatch, Workload


def execute(compiled, workload, max_steps=MAX_STEPS, modes=None, driver=builtin_driver):
    return emulator.execute(compiled, workload, driver, max_steps, modes)


def run_compute(compiled, buffers, workgroups=1, push_constants=b"", modes=None):
    """The final content of set 0's buffers, by binding and in their own types. Storing poison is a fault."""
    dispatch = Dispatch((workgroups, 1, 1), [(x, 0, 0) for x in range(workgroups)])
    raw = {(0, binding, 0): np.frombuffer(data.tobytes(), np.uint8) for binding, data in buffers.items()}
    result = execute(compiled, Workload("cs", dispatch, raw, push_constants=push_constants), modes=modes)
    final = dict(buffers)
    for (_, binding, _), (data, poisoned) in result.buffers.items():
        if poisoned.any():
            raise emulator.Fault("poison", f"byte {poisoned.argmax()} of binding {binding} is undefined")
        final[binding] = data.view(buffers[binding].dtype).reshape(buffers[binding].shape)
    return final
