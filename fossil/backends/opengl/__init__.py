"""OpenGL drivers, reached through EGL without a window or a GPU."""
