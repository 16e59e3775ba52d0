#version 450
#extension GL_EXT_multiview : require
layout(location = 0) out vec4 colour;
void main() { colour = vec4(gl_SampleMaskIn[0], gl_SampleID, gl_ViewIndex, gl_SamplePosition.x); }
