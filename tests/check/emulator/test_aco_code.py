"""The parts of the hardware that only ACO's code uses, judged by the interpreter."""

import re

import pytest

from fossil.config.run_options import RunOptions
from fossil.running.building import built
from fossil.running.runner import run_task
from fossil.workers.tasks import CompileWithListings
from fossil_check.emulator import decode
from tests.support import needs
from tests.support.sources import glsl

BUFFER = """
#extension GL_KHR_shader_subgroup_shuffle : enable
#extension GL_KHR_shader_subgroup_arithmetic : enable
layout(local_size_x = 64) in;
layout(binding = 0) buffer B { uint a[128]; uint r[64]; };
shared uint count;
void main() { uint id = gl_LocalInvocationIndex; %s }"""
IMAGES = """
layout(location = 0) in vec3 v;
layout(binding = 0) uniform samplerCubeArray cubes;
layout(binding = 1) uniform sampler2DArray layers;
layout(binding = 2) uniform sampler2DMS multi;
layout(location = 0) out vec4 sizes;
layout(location = 1) out vec4 texels;
void main() {
    sizes = vec4(textureSize(cubes, 1), textureQueryLevels(layers) + 16 * textureSamples(multi));
    texels = vec4(texture(layers, v * 3).xy, texelFetch(multi, ivec2(gl_FragCoord.xy), 1).xy);
}"""
SHADERS = {
    # gfx10 crosses the halves of a wave through shared VGPRs.
    "subgroups": (
        "cs",
        BUFFER % "r[id] = subgroupShuffle(a[id], a[id + 64] & 63) + subgroupExclusiveAdd(a[id]);",
    ),
    "scratch": (
        "cs",
        BUFFER
        % """uint t[600];
        for (uint i = 0; i < 4; i++) t[(a[id] + i * 37) % 600] = a[id + i];
        r[id] = t[(a[id] + (a[id + 64] & 3) * 37) % 600];""",
    ),
    "append": (
        "cs",
        BUFFER
        % """if (id == 0) count = 0; barrier();
        if ((a[id] & 1) != 0) atomicAdd(count, 1); barrier(); r[id] = count;""",
    ),
    "constants": (
        "cs",
        BUFFER
        % f"const uint t[] = uint[]({', '.join(str(n**3) for n in range(64))}); r[id] = t[a[id] & 63];",
    ),
    # gfx1201 has y and z in one register, and z only if the shader asks for it.
    "rows": ("cs", BUFFER % "r[id] = a[id] + gl_WorkGroupID.y;"),
    "images": ("fs", IMAGES),
}


@pytest.mark.parametrize("target", ["polaris10", "vega10", "navi21", "navi31", "gfx1201"])
def test_shaders_match(cli, tmp_path, target):
    corpus = tmp_path / "shaders"
    corpus.mkdir()
    for name, (stage, source) in SHADERS.items():
        (corpus / f"{name}.spv").write_bytes(glsl(stage, source).spirv)
    finished = cli("verify", needs.recent_mesa(), "--corpus", corpus, "--target", target, "-j1")
    assert f"{target}: 6 shaders, 6 compiled, 6 executed, 6 matched" in finished.out, finished


def test_the_decoder_names_gfx1201_code_as_llvm_does(cli):
    """RADV's listing is LLVM's disassembly."""
    options = RunOptions(corpus=[needs.shared("corpus/sascha-willems")], targets=["gfx1201"])
    results = run_task(built([needs.recent_mesa()], options)[0], options, CompileWithListings())
    texts = (each.text for found in results for each in found.result[1] if each.name == "Assembly")
    lines = {line for text in texts for line in re.findall(r"^\t(.*?) *;((?: [0-9a-f]{8})+)$", text, re.M)}
    assert len(lines) > 10_000
    for text, words in lines:
        code = b"".join(int(word, 16).to_bytes(4, "little") for word in words.split())
        [instruction] = decode(code, "gfx1201")
        theirs = [re.sub(r"(_e32|_e64|_dpp)+$", "", half.split()[0]) for half in text.split(" :: ")]
        assert [name.partition("_")[2] for name in theirs] == [
            name.partition("_")[2] for name in instruction.mnemonic.split(" :: ")
        ], text
