"""How the built-in compiler's CPU time grows when a shader is ten times as long. Needs glslang."""

import gc
import subprocess
import tempfile
import time
from pathlib import Path

from fossil_compiler.interface import Pipeline, Shader
from fossil_compiler.isa.targets import TARGETS
from fossil_compiler.options import Options
from fossil_compiler.pipeline import compile_pipeline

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


def measure(subject: Shader) -> tuple[float, int]:
    """The least CPU time of three compilations, and the instruction count."""
    times = []
    for _ in range(3):
        gc.collect()
        started = time.process_time()
        [result] = compile_pipeline(Pipeline((subject,)), TARGETS["navi10"], Options())
        times.append(time.process_time() - started)
    return min(times), result.statistics["Instrs"]


def main() -> None:
    gc.disable()  # as in a worker
    print("| Shader | Instructions | Time for ten times the shader |\n|---|---|---|")
    for name, step in STEPS.items():
        (short, few), (long, many) = (measure(shader(step, count)) for count in (60, 600))
        print(f"| {name} | {few:,} to {many:,} | {long / short:.1f} |", flush=True)


if __name__ == "__main__":
    main()
