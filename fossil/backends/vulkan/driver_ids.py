"""The Vulkan drivers whose ways we know."""

from enum import IntEnum


class DriverId(IntEnum):
    """Their values of VkDriverId. All are Mesa's."""

    RADV = 3
    ANV = 6
    TURNIP = 18
    PANVK = 20
    NVK = 24
    HONEYKRISP = 26
