"""Runs a compute workload on lavapipe, Mesa's software Vulkan driver."""

import os
from pathlib import Path
from unittest import mock

import numpy as np

from fossil_compiler.check.interpreter.state import is_buffer, is_storage_buffer
from fossil_compiler.check.workload import Memory, Result
from tests import needs

_HOST_VISIBLE_AND_COHERENT = 6


class Lavapipe:
    def __init__(self):
        manifests = sorted(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
        if not manifests:
            needs.missing("lavapipe (Debian's mesa-vulkan-drivers)")
        import vulkan as vk

        self.vk = vk
        with mock.patch.dict(
            os.environ, VK_ICD_FILENAMES=str(manifests[0]), MESA_SHADER_CACHE_DISABLE="true"
        ):
            application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 2, 0))
            self.instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
            [gpu] = vk.vkEnumeratePhysicalDevices(self.instance)
        memory_type = vk.vkGetPhysicalDeviceMemoryProperties(gpu).memoryTypes[0]
        assert memory_type.propertyFlags & _HOST_VISIBLE_AND_COHERENT == _HOST_VISIBLE_AND_COHERENT
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])
        features = vk.VkPhysicalDeviceFeatures(robustBufferAccess=True, shaderInt16=True)
        self.device = vk.vkCreateDevice(
            gpu, vk.VkDeviceCreateInfo(pQueueCreateInfos=[queue], pEnabledFeatures=[features]), None
        )
        self.queue = vk.vkGetDeviceQueue(self.device, 0, 0)

    def close(self):
        self.vk.vkDestroyDevice(self.device, None)
        self.vk.vkDestroyInstance(self.instance, None)

    def _buffer(self, data):
        vk, device = self.vk, self.device
        usage = vk.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | vk.VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT
        buffer = vk.vkCreateBuffer(device, vk.VkBufferCreateInfo(size=len(data), usage=usage), None)
        size = vk.vkGetBufferMemoryRequirements(device, buffer).size
        memory = vk.vkAllocateMemory(
            device, vk.VkMemoryAllocateInfo(allocationSize=size, memoryTypeIndex=0), None
        )
        vk.vkBindBufferMemory(device, buffer, memory, 0)
        mapped = np.frombuffer(vk.vkMapMemory(device, memory, 0, len(data), 0), np.uint8)
        mapped[:] = data
        return vk.VkDescriptorBufferInfo(buffer=buffer, range=len(data)), mapped

    def load(self, program):
        """A function from a workload to its result. Resources must be single buffers in set 0."""
        vk, device, stage = self.vk, self.device, self.vk.VK_SHADER_STAGE_COMPUTE_BIT
        kinds = {
            each.binding[1]: vk.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER
            if is_storage_buffer(each)
            else vk.VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
            for each in program.variables.values()
            if is_buffer(each)
        }
        bindings = [
            vk.VkDescriptorSetLayoutBinding(
                binding=binding, descriptorType=kind, descriptorCount=1, stageFlags=stage
            )
            for binding, kind in kinds.items()
        ]
        set_layout = vk.vkCreateDescriptorSetLayout(
            device, vk.VkDescriptorSetLayoutCreateInfo(pBindings=bindings), None
        )
        push = vk.VkPushConstantRange(stageFlags=stage, size=128)
        layout = vk.vkCreatePipelineLayout(
            device, vk.VkPipelineLayoutCreateInfo(pSetLayouts=[set_layout], pPushConstantRanges=[push]), None
        )
        spirv = program.shader.spirv
        module = vk.vkCreateShaderModule(
            device, vk.VkShaderModuleCreateInfo(codeSize=len(spirv), pCode=spirv), None
        )
        shader = vk.VkPipelineShaderStageCreateInfo(stage=stage, module=module, pName=program.shader.entry)
        info = vk.VkComputePipelineCreateInfo(stage=shader, layout=layout)
        pipeline = vk.vkCreateComputePipelines(device, vk.VK_NULL_HANDLE, 1, [info], None)[0]

        def run(workload):
            sizes = [vk.VkDescriptorPoolSize(type=kind, descriptorCount=1) for kind in kinds.values()]
            pool = vk.vkCreateDescriptorPool(
                device, vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=sizes), None
            )
            [descriptors] = vk.vkAllocateDescriptorSets(
                device, vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[set_layout])
            )
            buffers = {key: self._buffer(data) for key, data in workload.buffers.items()}
            writes = [
                vk.VkWriteDescriptorSet(
                    dstSet=descriptors,
                    dstBinding=key[1],
                    descriptorCount=1,
                    descriptorType=kinds[key[1]],
                    pBufferInfo=[place],
                )
                for key, (place, _) in buffers.items()
            ]
            vk.vkUpdateDescriptorSets(device, len(writes), writes, 0, None)
            command_pool = vk.vkCreateCommandPool(device, vk.VkCommandPoolCreateInfo(), None)
            [commands] = vk.vkAllocateCommandBuffers(
                device, vk.VkCommandBufferAllocateInfo(commandPool=command_pool, commandBufferCount=1)
            )
            vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
            vk.vkCmdBindPipeline(commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, pipeline)
            vk.vkCmdBindDescriptorSets(
                commands, vk.VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 1, [descriptors], 0, None
            )
            vk.vkCmdPushConstants(
                commands, layout, stage, 0, 128, vk.ffi.from_buffer(workload.push_constants.ljust(128))
            )
            vk.vkCmdDispatch(commands, *workload.invocations.count)
            vk.vkEndCommandBuffer(commands)
            vk.vkQueueSubmit(self.queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], vk.VK_NULL_HANDLE)
            vk.vkQueueWaitIdle(self.queue)
            return Result(
                buffers={
                    key: Memory(data.copy(), np.zeros(len(data), bool)) for key, (_, data) in buffers.items()
                }
            )

        return run
