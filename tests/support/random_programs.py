"""Seeded random structured programs in GLSL. They end, stay in range and do not race."""

import random

_COMMON = """
layout(binding = 0) uniform Parameters { ivec4 n; vec4 x; vec4 table[8]; } p;
layout(binding = 1) readonly buffer Source { int whole[64]; float real[64]; } source;
layout(push_constant) uniform Push { int n; float x; } push;
int i0, i1, i2, i3, i4, i5, uniform0, uniform1;
float f0, f1, f2, f3, f4, f5;
mediump float m0, m1;
float16_t h0, h1;
f16vec2 pair;
f16vec4 q0, q1;
mediump vec3 t0, t1;
int16_t s0;
bool b0, b1;
vec4 v0, v1;
int few[4];
float many[24];
"""
_OUTPUTS = (
    "layout(location = 0) out ivec4 o0; layout(location = 1) out vec4 o1; layout(location = 2) out vec4 o2;"
)
_INTERFACES = {
    "cs": """layout(local_size_x = 40, local_size_y = 2) in;
        struct Results { ivec4 o0; vec4 o1, o2; int trace[4]; };
        layout(binding = 2) buffer Sink { int total; Results results[]; };
        shared int exchange[80];
        #define id int(gl_WorkGroupID.x * 80 + gl_LocalInvocationIndex)
        #define o0 results[id].o0
        #define o1 results[id].o1
        #define o2 results[id].o2
        #define lane ivec4(id, source.whole[id & 63], id >> 3, source.whole[id * 7 & 63])
        #define data vec4(source.real[id & 63], source.real[id * 3 & 63], source.real[id * 5 & 63], p.x.y)""",
    "vs": "layout(location = 0) in ivec4 lane; layout(location = 1) in vec4 data;" + _OUTPUTS,
    "fs": """layout(location = 0) flat in ivec4 lane; layout(location = 1) in vec4 data;
        layout(binding = 3) uniform sampler2D image;
        layout(binding = 2) buffer Sink { int total; int traces[1024]; };"""
    + _OUTPUTS,
}
_START = """
i0 = lane.x; i1 = lane.y; i2 = lane.z; i3 = lane.w; i4 = p.n.x; i5 = 7; uniform0 = p.n.y; uniform1 = push.n;
f0 = data.x; f1 = data.y; f2 = data.z; f3 = p.x.x; f4 = push.x; f5 = 0.5; m0 = data.y; m1 = p.x.z;
h0 = float16_t(data.z); h1 = float16_t(p.x.w); pair = f16vec2(data.xy); s0 = int16_t(lane.y);
b0 = lane.x > 1; b1 = p.n.z > 1; v0 = data; v1 = p.x;
q0 = f16vec4(data); q1 = f16vec4(p.x); t0 = data.wzy; t1 = p.x.xyz;
few = int[4](lane.x, lane.y, 3, p.n.w);
for (int k = 0; k < 24; k++) many[k] = data.x * float(k) * 0.125;
"""
_FINISH = """
void finish() {
    o0 = ivec4(i0 ^ i4 * 3, i1 + i5 * 5 + uniform0, i2 + few[i0 & 3] + int(s0),
               i3 + uniform1 + int(b0) + 2 * int(b1));
    o1 = vec4(f0 + f3, f1 - f4, f2 + f5, many[uint(i1) % 24u] + dot(v0, v1));
    o2 = vec4(m0 + m1, h0 + h1, pair) RESULTS16;
    POSITION
}
"""
_FORMS = {
    "int": """
        ({int} + {int}); ({int} - {int}); ({int} * {int}); ({int} ^ {int}); ({int} & {int});
        ({int} | {int}); ({int} << ({int} & 7)); ({int} >> ({int} & 7)); int(uint({int}) >> 3);
        min({int}, {int}); abs({int}); (-{int}); int(max(uint({int}), uint({int})));
        ({bool} ? {int} : {int}); ({int} / 3); ({int} / (({int} & 7) + 1));
        int(uint({int}) % uint(({int} & 15) + 1)); bitCount({int}); findMSB({int});
        bitfieldExtract({int}, 2, 5); few[{int} & 3]; source.whole[{int} & 63]; int({bool});
        int({short}); clamp({int}, -3, 9); (~{int})""",
    "uniform": """
        ({uniform} + {uniform}); ({uniform} * 3); ({uniform} >> 1); source.whole[{uniform} & 63]""",
    "short": """
        ({short} + {short}); ({short} * {short}); int16_t({int}); ({short} >> 2);
        max({short}, {short})""",
    "float": """
        ({float} + {float}); ({float} - {float}); ({float} * {float}); ({float} * {float} + {float});
        (-{float}); abs({float}); min({float}, {float}); max({float}, {float});
        clamp({float}, 0.0, 1.0); ({float} * 0.5); ({float} / (abs({float}) + 1.0));
        sqrt(abs({float}) + 0.25); mix({float}, {float}, 0.25); float({half});
        ({bool} ? {float} : {float}); (float({int} & 15) * 0.125); many[uint({int}) % 24u];
        source.real[{int} & 63]; dot({vector}, {vector}); {vector}[{int} & 3];
        (float({half}) * float({half}) + {float}); (float({bool}) * {float});
        exp2(clamp({float}, -2.0, 2.0)); fma({float}, {float}, {float})""",
    "medium": """
        ({medium} + {medium}); ({medium} * {medium}); max({medium}, {medium});
        ({medium} * 0.5 - {medium})""",
    "half": """
        ({half} + {half}); ({half} * {half}); ({half} * {half} - {half}); float16_t({float});
        (-{half}); min({half}, {half}); ({bool} ? {half} : {half}); {pair}.y;
        clamp({half}, 0.0hf, 1.0hf); abs({half})""",
    "pair": """
        ({pair} + {pair}); ({pair} * {pair} + {pair}); f16vec2({half}, {half}); {pair}.yx;
        f16vec2({vector}.xz)""",
    "quad": """
        ({quad} + {quad}); ({quad} - {quad}); ({quad} * {quad} + {quad}); ({quad} * {half}); (-{quad});
        {quad}.yxwz; {quad}.zwxx; f16vec4({pair}, {quad}.xy); min({quad}, {quad}); abs({quad});
        clamp({quad}, 0.0hf, 1.0hf); mix({quad}, {quad}, {half}); ({bool} ? {quad} : {quad});
        f16vec4({vector}); ({quad} * 1.7hf); ({quad} * dot({quad}, {quad}))""",
    "tint": """
        ({tint} + {tint}); ({tint} * {tint} - {tint}); ({tint} * {medium}); cross({tint}, {tint});
        max({tint}, 0.25); mix({tint}, {tint}, 0.3); {tint}.zxy; sqrt(abs({tint}) + 0.5)""",
    "vector": """
        ({vector} + {vector}); ({vector} * {float}); {vector}.wzxy; p.table[{int} & 7];
        p.table[{uniform} & 7]; vec4({float}, {float}, {vector}.xy); max({vector}, {vector})""",
    "bool": """
        ({int} < {int}); (({int} & 1) == 0); (({int} & 3) != 1); (uint({int}) >= uint({int}));
        ({bool} && {bool}); ({bool} || {bool}); (!{bool}); ({bool} != {bool}); (data.x < {float});
        ({uniform} > 1); ({short} < {short})""",
}
_VARIABLES = {
    "int": "i0 i1 i2 i3 i4 i5",
    "uniform": "uniform0 uniform1",
    "short": "s0",
    "float": "f0 f1 f2 f3 f4 f5",
    "medium": "m0 m1",
    "half": "h0 h1",
    "pair": "pair",
    "vector": "v0 v1",
    "bool": "b0 b1",
}
_VECTORS16 = {"quad": "q0 q1", "tint": "t0 t1"}
_LEAVES = {
    "quad": "f16vec4(0.25hf,3.0hf,-1.0hf,1.0hf)",
    "tint": "vec3(0.3,0.6,0.1)",
    "int": "1 (-2) 100 65537 lane.x p.n.z",
    "uniform": "2 p.n.x p.n.w push.n",
    "short": "int16_t(-3) int16_t(lane.z)",
    "float": "2.0 0.3 (-1.0) data.w push.x",
    "medium": "m0",
    "half": "0.5hf 1.7hf",
    "pair": "f16vec2(0.25hf,3.0hf)",
    "vector": "data p.x",
    "bool": "(lane.y>1) (push.n>2)",
}
# Kept near 1, so that loops neither overflow nor amplify errors without end.
_LIMITED = {
    "float": "clamp({}, -4.0, 4.0)",
    "medium": "clamp({}, -4.0, 4.0)",
    "half": "clamp({}, -4.0hf, 4.0hf)",
    "pair": "clamp({}, -4.0hf, 4.0hf)",
    "quad": "clamp({}, -2.0hf, 2.0hf)",
    "tint": "clamp({}, -2.0, 2.0)",
    "vector": "clamp({}, -2.0, 2.0)",
}


class _Holes(dict):
    def __init__(self, fill):
        self.fill = fill

    def __missing__(self, kind):
        return self.fill(kind)


class _Generator:
    def __init__(self, seed, stage, size, vectors16):
        self.variables = _VARIABLES | _VECTORS16
        self.vectors16 = vectors16
        self.random, self.stage, self.left = random.Random(f"{stage}{seed}"), stage, size
        self.counters = []
        self.functions = 0
        self.leaving = "finish(); return;"

    def expression(self, kind, depth=2):
        if depth == 0 or self.random.random() < 0.2:
            counters = self.counters if kind == "int" else []
            return self.random.choice(self.variables[kind].split() * 2 + _LEAVES[kind].split() + counters * 3)
        return self.fill(self.random.choice(_FORMS[kind].split(";")).strip(), depth - 1)

    def fill(self, form, depth=2):
        return form.format_map(_Holes(lambda kind: self.expression(kind, depth)))

    def condition(self):
        return self.fill(self.random.choice(["{bool}", "{bool}", "({uniform} & 1) == 1", "({int} & 3) < 2"]))

    def simple(self):
        forms = [
            "few[{int} & 3] = {int};",
            "many[uint({int}) % 24u] = clamp({float}, -4.0, 4.0);",
            "v1[{int} & 3] = data.y;",
        ]
        forms += {
            "cs": ["results[id].trace[{int} & 3] += {int};", "atomicAdd(total, {int});"],
            "fs": [
                "traces[int(gl_FragCoord.x) * 32 + int(gl_FragCoord.y)] = {int};",
                "v0 = textureLod(image, {vector}.xy, {float});",
                "v1 = texture(image, {vector}.xy);",
                "f5 = dFdx({float});",
            ][: 2 if self.counters or self.random.random() < 0.7 else 4],
            "vs": [],
        }[self.stage]
        forms += [
            f"i{self.random.randrange(6)} = call{n}({{int}}, f{self.random.randrange(6)});"
            for n in range(self.functions)
        ]
        if self.random.random() < 0.25:
            return self.fill(self.random.choice(forms), 1)
        kind = self.random.choice(
            [*_VARIABLES, "int", "int", "int", "float", "float", *[*_VECTORS16] * 8 * self.vectors16]
        )
        value = self.expression(kind)
        if kind in _LIMITED and (self.counters or self.random.random() < 0.3):
            value = _LIMITED[kind].format(value)
        return f"{self.random.choice(self.variables[kind].split())} = {value};"

    def jump(self, in_loop):
        jumps = [self.fill(self.leaving, 1)] + ["break;", "continue;"] * 3 * in_loop
        jumps += ["discard;", "demote;"] * (self.stage == "fs")
        jump = self.random.choice(jumps)
        condition = (
            self.condition() if jump in ("break;", "continue;") else self.fill("({int} + lane.x & 7) == 2")
        )
        return f"if ({condition}) {{ {self.simple()} {jump} }}"

    def loop(self, depth):
        counter = f"k{len(self.counters)}"
        trips = self.fill(self.random.choice(["3", "({uniform} & 3)", "({int} & 3)", "({int} & 3) + 1"]), 1)
        self.counters.append(counter)
        body = self.block(depth, in_loop=True)
        self.counters.pop()
        return self.random.choice(
            [
                f"for (int {counter} = 0; {counter} < {trips}; {counter}++) {{\n{body}}}",
                f"{{ int {counter} = 0; do {{\n{body}}} while (++{counter} < {trips}); }}",
                f"{{ int {counter} = 0; while (true) {{ if ({counter}++ >= {trips}) break;\n{body}}} }}",
            ]
        )

    def switch(self, depth, in_loop):
        labels = [*(f"case {n}" for n in self.random.sample(range(5), 3)), "default"][
            : self.random.choice([3, 4])
        ]
        self.random.shuffle(labels)
        endings = ["break;", "break;", "break;", ""]
        cases = "".join(
            f"{label}: {self.block(depth, in_loop)} {self.random.choice(endings)}\n" for label in labels
        )
        return (
            f"switch ({self.expression(self.random.choice(['int', 'int', 'uniform']), 1)} & 3) {{\n{cases}}}"
        )

    def statement(self, depth, in_loop):
        self.left -= 1
        roll = self.random.random()
        if roll < 0.45 or depth == 4 or self.left < 0:
            return self.simple()
        if roll < 0.57:
            return self.jump(in_loop)
        if roll < 0.74 and len(self.counters) < 2:
            return self.loop(depth + 1)
        if roll < 0.8:
            return self.switch(depth + 1, in_loop)
        text = f"if ({self.condition()}) {{\n{self.block(depth + 1, in_loop)}}}"
        return text + f" else {{\n{self.block(depth + 1, in_loop)}}}" * (self.random.random() < 0.5)

    def block(self, depth, in_loop):
        return "".join(self.statement(depth, in_loop) + "\n" for _ in range(self.random.randint(1, 3)))

    def program(self):
        self.leaving = "return {int};"
        function = "int call0(int a, inout float b) { b = b * 0.5 + data.x;\n"
        function += self.block(2, False) + "return a + i0; }\n"
        self.functions, self.leaving = 1, "finish(); return;"
        body = ""
        if self.stage == "cs":
            body = "exchange[gl_LocalInvocationIndex] = i1 + i0; barrier();\n"
            body += "i2 = exchange[uint(i0 * 13) % 80u];\n"
        while self.left > 0:
            body += self.statement(0, False) + "\n"
        finish = _FINISH.replace("POSITION", "gl_Position = v0;" * (self.stage == "vs"))
        finish = finish.replace("RESULTS16", "+ vec4(q0 + q1) + vec4(t0 + t1, 0)" * self.vectors16)
        main = f"void main() {{{_START}{body}finish();\n}}\n"
        return f"{_COMMON}{_INTERFACES[self.stage]}\n{finish}{function}{main}"


def random_program(seed, stage, size=24, vectors16=False):
    """`size` is roughly the number of statements. With `vectors16`, half of them are on 16-bit vectors."""
    return _Generator(seed, stage, size, vectors16).program()
