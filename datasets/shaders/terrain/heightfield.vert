#version 450
#extension GL_GOOGLE_include_directive : require
#pragma variants 24 2
#pragma vary GRID_FROM_INDEX 0 1
#pragma vary MORPH 0 1
#pragma vary NORMALS 0 1 2
#pragma vary SKIRT 0 1
#pragma vary CURVATURE 0 1
#include "common.glsl"
#include "view.glsl"

layout(constant_id = 0) const bool CURVATURE = false;

layout(push_constant) uniform Terrain {
    vec2 morph_range;
    float inverse_size;
    float height_scale;
    float spacing;
    float skirt_depth;
} terrain;
layout(set = 1, binding = 0) uniform sampler2D heights;

layout(location = 0) in vec2 in_grid;
layout(location = 1) in vec3 tile;
layout(location = 0) out vec3 position;
layout(location = 1) out vec2 uv;
#if NORMALS
layout(location = 2) out vec3 normal;
#endif

void main() {
#if GRID_FROM_INDEX
    vec2 grid = vec2(gl_VertexIndex % 33, gl_VertexIndex / 33);
#else
    vec2 grid = in_grid;
#endif
    vec2 ground = tile.xy + grid * tile.z;
#if MORPH
    float morph = saturate(distance(ground, view.eye.xz) * terrain.morph_range.x + terrain.morph_range.y);
    ground -= fract(grid * 0.5) * 2.0 * tile.z * morph;
#endif
    uv = ground * terrain.inverse_size;
    vec4 texel = textureLod(heights, uv, 0.0);
    float height = texel.r * terrain.height_scale;
#if NORMALS == 1
    normal = unpack_normal(texel.gb).xzy;
#elif NORMALS == 2
    float dx = textureLodOffset(heights, uv, 0.0, ivec2(-1, 0)).r - textureLodOffset(heights, uv, 0.0, ivec2(1, 0)).r;
    float dz = textureLodOffset(heights, uv, 0.0, ivec2(0, -1)).r - textureLodOffset(heights, uv, 0.0, ivec2(0, 1)).r;
    normal = normalize(vec3(dx * terrain.height_scale, 2.0 * terrain.spacing, dz * terrain.height_scale));
#endif
#if SKIRT
    if (min(grid.x, grid.y) == 0.0 || max(grid.x, grid.y) == 32.0)
        height -= terrain.skirt_depth;
#endif
    if (CURVATURE) {
        vec2 away = ground - view.eye.xz;
        height -= dot(away, away) / 12742000.0;
    }
    position = vec3(ground.x, height, ground.y);
    gl_Position = view.view_projection * vec4(position, 1.0);
}
