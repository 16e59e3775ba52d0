"""The `mesa` and `radv` back ends: Mesa's Vulkan drivers, on chips that need not be there."""
