"""Replaying captured pipelines on a Vulkan driver."""
