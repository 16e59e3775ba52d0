"""Starting a shader: the side of the driver and the side of the hardware."""
