"""Runs a compute or fragment workload on lavapipe, Mesa's software Vulkan driver."""

import os
from pathlib import Path
from unittest import mock

import numpy as np

from fossil_check.interpreter.state import is_buffer, is_storage_buffer
from fossil_check.workload import Dispatch, Memory, Result
from tests.support import needs

SUBGROUP_SIZE = 8
SIDE = 8
"""Of the square that a fragment shader is drawn on."""
_HOST_VISIBLE_AND_COHERENT = 6


def _relocated(data, addresses):
    """With each 64-bit word that is one of the addresses replaced by its counterpart."""
    data = np.frombuffer(bytes(data), np.uint8).copy()
    words = data[: len(data) // 8 * 8].view(np.uint64)
    for old, new in addresses.items():
        words[words == old] = new
    return data


class Lavapipe:
    def __init__(self):
        manifests = sorted(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
        if not manifests:
            needs.missing("lavapipe (Debian's mesa-vulkan-drivers)")
        import vulkan as vk

        self.vk = vk
        with mock.patch.dict(
            os.environ,
            VK_ICD_FILENAMES=str(manifests[0]),
            MESA_SHADER_CACHE_DISABLE="true",
            LP_NATIVE_VECTOR_WIDTH=str(32 * SUBGROUP_SIZE),
        ):
            application = vk.VkApplicationInfo(apiVersion=vk.VK_MAKE_VERSION(1, 2, 0))
            self.instance = vk.vkCreateInstance(vk.VkInstanceCreateInfo(pApplicationInfo=application), None)
            [gpu] = vk.vkEnumeratePhysicalDevices(self.instance)
        memory_type = vk.vkGetPhysicalDeviceMemoryProperties(gpu).memoryTypes[0]
        assert memory_type.propertyFlags & _HOST_VISIBLE_AND_COHERENT == _HOST_VISIBLE_AND_COHERENT
        queue = vk.VkDeviceQueueCreateInfo(queueFamilyIndex=0, pQueuePriorities=[1.0])
        features = vk.VkPhysicalDeviceFeatures(
            robustBufferAccess=True,
            shaderInt16=True,
            shaderInt64=True,
            shaderFloat64=True,
            fragmentStoresAndAtomics=True,
        )
        addresses = vk.VkPhysicalDeviceBufferDeviceAddressFeatures(bufferDeviceAddress=True)
        self.device = vk.vkCreateDevice(
            gpu,
            vk.VkDeviceCreateInfo(pNext=addresses, pQueueCreateInfos=[queue], pEnabledFeatures=[features]),
            None,
        )
        self.queue = vk.vkGetDeviceQueue(self.device, 0, 0)

    def close(self):
        self.vk.vkDestroyDevice(self.device, None)
        self.vk.vkDestroyInstance(self.instance, None)

    def _buffer(self, data):
        """Its descriptor's content, and its bytes, which lavapipe's device address points to."""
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

    def _stage(self, shader, bit):
        vk, spirv = self.vk, shader.spirv
        module = vk.vkCreateShaderModule(
            self.device, vk.VkShaderModuleCreateInfo(codeSize=len(spirv), pCode=spirv), None
        )
        return vk.VkPipelineShaderStageCreateInfo(stage=bit, module=module, pName=shader.entry)

    def _compute(self, shader, layout):
        vk = self.vk
        stage = self._stage(shader, vk.VK_SHADER_STAGE_COMPUTE_BIT)
        info = vk.VkComputePipelineCreateInfo(stage=stage, layout=layout)
        return vk.vkCreateComputePipelines(self.device, vk.VK_NULL_HANDLE, 1, [info], None)[0], None

    def _graphics(self, vertex, fragment, layout):
        """A pipeline without attachments, and how to begin its render pass."""
        vk, device = self.vk, self.device
        subpass = vk.VkSubpassDescription(pipelineBindPoint=vk.VK_PIPELINE_BIND_POINT_GRAPHICS)
        render_pass = vk.vkCreateRenderPass(device, vk.VkRenderPassCreateInfo(pSubpasses=[subpass]), None)
        frame = vk.VkFramebufferCreateInfo(renderPass=render_pass, width=SIDE, height=SIDE, layers=1)
        area = vk.VkRect2D(extent=vk.VkExtent2D(SIDE, SIDE))
        viewport = vk.VkViewport(width=SIDE, height=SIDE, maxDepth=1)
        stages = [
            self._stage(vertex, vk.VK_SHADER_STAGE_VERTEX_BIT),
            self._stage(fragment, vk.VK_SHADER_STAGE_FRAGMENT_BIT),
        ]
        states = {
            "pVertexInputState": vk.VkPipelineVertexInputStateCreateInfo(),
            "pInputAssemblyState": vk.VkPipelineInputAssemblyStateCreateInfo(
                topology=vk.VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST
            ),
            "pViewportState": vk.VkPipelineViewportStateCreateInfo(pViewports=[viewport], pScissors=[area]),
            "pRasterizationState": vk.VkPipelineRasterizationStateCreateInfo(
                frontFace=vk.VK_FRONT_FACE_CLOCKWISE, lineWidth=1
            ),
            "pMultisampleState": vk.VkPipelineMultisampleStateCreateInfo(rasterizationSamples=1),
        }
        info = vk.VkGraphicsPipelineCreateInfo(
            pStages=stages, layout=layout, renderPass=render_pass, **states
        )
        begin = vk.VkRenderPassBeginInfo(
            renderPass=render_pass, framebuffer=vk.vkCreateFramebuffer(device, frame, None), renderArea=area
        )
        return vk.vkCreateGraphicsPipelines(device, vk.VK_NULL_HANDLE, 1, [info], None)[0], begin

    def load(self, program, vertex=None):
        """A function from a workload to its result. Resources must be single buffers in set 0.

        A fragment shader is drawn on the one triangle that `vertex` gives.
        """
        vk, device, stage = self.vk, self.device, self.vk.VK_SHADER_STAGE_ALL
        point = vk.VK_PIPELINE_BIND_POINT_GRAPHICS if vertex else vk.VK_PIPELINE_BIND_POINT_COMPUTE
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
        pipeline, render_pass = (
            self._graphics(vertex, program.shader, layout)
            if vertex
            else self._compute(program.shader, layout)
        )

        def run(workload):
            sizes = [vk.VkDescriptorPoolSize(type=kind, descriptorCount=1) for kind in kinds.values()]
            pool = vk.vkCreateDescriptorPool(
                device, vk.VkDescriptorPoolCreateInfo(maxSets=1, pPoolSizes=sizes), None
            )
            [descriptors] = vk.vkAllocateDescriptorSets(
                device, vk.VkDescriptorSetAllocateInfo(descriptorPool=pool, pSetLayouts=[set_layout])
            )
            buffers = {key: self._buffer(data) for key, data in workload.buffers.items()}
            moved = {old: buffers[key][1].ctypes.data for key, old in workload.addresses.items()}
            for _, data in buffers.values():
                data[:] = _relocated(data, moved)
            pushed = _relocated(workload.push_constants.ljust(128), moved)
            writes = [
                vk.VkWriteDescriptorSet(
                    dstSet=descriptors,
                    dstBinding=key[1],
                    descriptorCount=1,
                    descriptorType=kinds[key[1]],
                    pBufferInfo=[place],
                )
                for key, (place, _) in buffers.items()
                if key not in workload.addresses
            ]
            vk.vkUpdateDescriptorSets(device, len(writes), writes, 0, None)
            command_pool = vk.vkCreateCommandPool(device, vk.VkCommandPoolCreateInfo(), None)
            [commands] = vk.vkAllocateCommandBuffers(
                device, vk.VkCommandBufferAllocateInfo(commandPool=command_pool, commandBufferCount=1)
            )
            vk.vkBeginCommandBuffer(commands, vk.VkCommandBufferBeginInfo())
            vk.vkCmdBindPipeline(commands, point, pipeline)
            vk.vkCmdBindDescriptorSets(commands, point, layout, 0, 1, [descriptors], 0, None)
            vk.vkCmdPushConstants(commands, layout, stage, 0, 128, vk.ffi.from_buffer(pushed))
            if isinstance(workload.invocations, Dispatch):
                vk.vkCmdDispatch(commands, *workload.invocations.count)
            else:
                vk.vkCmdBeginRenderPass(commands, render_pass, vk.VK_SUBPASS_CONTENTS_INLINE)
                vk.vkCmdDraw(commands, 3, 1, 0, 0)
                vk.vkCmdEndRenderPass(commands)
            vk.vkEndCommandBuffer(commands)
            vk.vkQueueSubmit(self.queue, 1, [vk.VkSubmitInfo(pCommandBuffers=[commands])], vk.VK_NULL_HANDLE)
            vk.vkQueueWaitIdle(self.queue)
            back = {new: old for old, new in moved.items()}
            return Result(
                buffers={
                    key: Memory(_relocated(data, back), np.zeros(len(data), bool))
                    for key, (_, data) in buffers.items()
                }
            )

        return run
