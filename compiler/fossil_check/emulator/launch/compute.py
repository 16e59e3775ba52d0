"""How the hardware starts a compute shader."""

from math import prod

from fossil_check import workload as api
from fossil_check.emulator.instruction import TTMP0, Fault
from fossil_check.emulator.lanes import LANE_IDS, to_mask
from fossil_check.emulator.launch.hardware import Hardware

_DISPATCH_INDEX = 0x12345  # beside the wave's number


def dispatch_workgroups(hardware: Hardware, dispatch: api.Dispatch) -> None:
    width, height, _ = size = hardware.launch.workgroup_size
    wave_size = hardware.launch.wave_size
    hardware.check_registers({("local_ids", 0): 0} | {("local_id", axis): axis for axis in range(3)})
    firsts = range(0, prod(size), wave_size)
    for workgroup in dispatch.workgroups:
        waves = []
        for number, first in enumerate(firsts):
            scalars = {("workgroup_id", axis): workgroup[axis] for axis in range(3)}
            # The wave's number is in bits 6 to 11 for ordered appends, and from gfx1030 also in 20 to 24.
            scalars["workgroup_info", 0] = len(firsts) | number << 6 | number << 20 | (number == 0) << 31
            index = first + LANE_IDS
            x, y, z = index % width, index // width % height, index // (width * height)
            vectors = {("local_id", 0): x, ("local_id", 1): y, ("local_id", 2): z}
            if hardware.chip.packs_local_ids:
                vectors = {("local_ids", 0): x | y << 10 | z << 20}
            live = to_mask(index < prod(size))
            waves.append(hardware.start(live, live, scalars, vectors))
            if hardware.chip.has_ids_in_ttmps:
                depth = workgroup[2] * hardware.setup.enables_workgroup_z
                ids = workgroup[1] | depth << 16, number << 25 | _DISPATCH_INDEX, workgroup[0]
                for register, value in enumerate(ids, TTMP0 + 7):
                    waves[-1].set_scalar(register, int(value))
        hardware.run(waves)
        if any(wave.exports for wave in waves):
            raise Fault("launch", "a compute shader exports")
