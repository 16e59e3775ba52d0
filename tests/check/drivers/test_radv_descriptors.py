"""What the model of RADV refuses to put in a descriptor set."""

import numpy as np
import pytest

from fossil_check.drivers.radv.descriptors import Tables
from fossil_check.drivers.radv.releases import RELEASES
from fossil_check.drivers.radv.state import LayoutBinding, Unsure
from fossil_check.emulator import Resources
from fossil_check.emulator.chips import CHIPS
from fossil_check.workload import Dispatch, Image, Workload

SAMPLED_IMAGE, UNIFORM_BUFFER = 2, 6


def descriptor_set(buffer, image):
    workload = Workload("cs", Dispatch((1, 1, 1), [(0, 0, 0)]), {buffer: np.zeros(16, np.uint8)})
    workload.images[image] = Image(image, "2d", False, "float", (8, 8, 1))
    mutable = LayoutBinding(0, 0, (SAMPLED_IMAGE, UNIFORM_BUFFER), 2)
    resources = Resources(workload, CHIPS["gfx1030"])
    return Tables(
        [mutable], RELEASES[-1].packings(chip_has_fmask=True)[0], workload, resources, asks_sizes=True
    ).descriptor_set(0)


def test_a_buffer_that_shares_its_descriptor_has_no_size():
    assert descriptor_set((0, 0, 0), (0, 0, 1))
    with pytest.raises(Unsure, match="several types"):
        descriptor_set((0, 0, 1), (0, 0, 1))
