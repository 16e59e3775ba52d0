"""How the built-in compiler's CPU time grows when a shader is ten times as long. Needs glslang."""

import gc
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from fossil_compiler.interface import Pipeline, Shader
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.options import Options
from fossil_compiler.pipeline import compile_pipeline

ROUNDS = 9
HEAD = """#version 450
layout(binding = 0) uniform Parameters { vec4 p[1024]; };
layout(binding = 1) uniform sampler2D image;
layout(location = 0) in vec4 start;
layout(location = 0) out vec4 color;
void main() {
    vec4 v = start;
"""
STEPS = {
    "arithmetic": "v = fract(v.yzwx * p[{i}] + v * v.wxyz);",
    "textures": "v = v * 0.75 + texture(image, v.xy + p[{i}].zw);",
    "branches": "if (v.x > p[{i}].x) v = textureLod(image, v.zw, 0.0) * v; else v = v.yzwx * p[{i}];",
    "loops": "for (int k = 0; k < int(p[{i}].w); k++) {{ v = v.yzwx * 0.5 + p[k]; if (v.x > 4.0) break; }}",
}


def shader(step: str, count: int) -> Shader:
    body = "\n".join(step.format(i=i) for i in range(count))
    with tempfile.TemporaryDirectory() as folder:
        source, binary = Path(folder, "long.frag"), Path(folder, "long.spv")
        source.write_text(f"{HEAD}{body}\ncolor = v;\n}}\n")
        subprocess.run(["glslangValidator", "-V", source, "-o", binary], check=True, capture_output=True)
        return Shader(binary.read_bytes(), "fs")


def measure(subject: Shader, repeats: int) -> tuple[float, int]:
    """The mean CPU time of a compilation, and the instruction count."""
    gc.collect()
    started = time.process_time()
    for _ in range(repeats):
        [result] = compile_pipeline(Pipeline((subject,)), TARGETS["navi10"], Options())
    return (time.process_time() - started) / repeats, result.statistics["Instrs"]


def main() -> None:
    gc.disable()  # as in a worker
    print("| Shader | Instructions | Time for ten times the shader |\n|---|---|---|")
    for name, step in STEPS.items():
        short, long = shader(step, 60), shader(step, 600)
        ratios = []
        # A shared machine's speed drifts, so both sizes run in turn and for about as long.
        for _ in range(ROUNDS):
            (short_time, few), (long_time, many) = measure(short, 10), measure(long, 1)
            ratios.append(long_time / short_time)
        print(f"| {name} | {few:,} to {many:,} | {statistics.median(ratios):.1f} |", flush=True)


if __name__ == "__main__":
    main()
