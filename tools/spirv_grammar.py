"""Write compiler/fossil_spirv/grammar.json, the numbers and operand shapes of SPIR-V.

    python tools/spirv_grammar.py spirv.core.grammar.json extinst.glsl.std.450.grammar.json

Both inputs are Khronos's, from SPIRV-Headers. Run this when modules start to use instructions or
enumerants that the compiler knows only by number.
"""

import json
import sys
from pathlib import Path
from typing import Any

OUTPUT = Path(__file__).parent.parent / "compiler/fossil_spirv/grammar.json"

# An operand of any other kind is an enumeration or a mask, and keeps that kind's name.
KINDS = {
    "IdResultType": "type",
    "IdResult": "result",
    "IdRef": "id",
    "IdScope": "id",
    "IdMemorySemantics": "id",
    "LiteralInteger": "word",
    "LiteralFloat": "word",
    "LiteralExtInstInteger": "word",
    "LiteralString": "string",
    # What these hold depends on a type or on another operand, so their reader checks them.
    "LiteralContextDependentNumber": "rest",
    "LiteralSpecConstantOpInteger": "rest",
    "PairLiteralIntegerIdRef": "word",
    "PairIdRefLiteralInteger": "word",
    "PairIdRefIdRef": "id",
}

Table = dict[str, list[int | str]]
"""By name: the number, then the operands. `?` marks an optional one, and `*` any number."""


def operands(entries: list[dict[str, str]]) -> list[str]:
    return [KINDS.get(each["kind"], each["kind"]) + each.get("quantifier", "") for each in entries]


def instructions(grammar: dict[str, Any]) -> Table:
    return {
        each["opname"].removeprefix("Op"): [each["opcode"], *operands(each.get("operands", []))]
        for each in grammar["instructions"]
    }


def kinds(grammar: dict[str, Any], category: str) -> dict[str, Table]:
    return {
        kind["kind"]: {
            each["enumerant"]: [int(str(each["value"]), 0), *operands(each.get("parameters", []))]
            for each in kind["enumerants"]
        }
        for kind in grammar["operand_kinds"]
        if kind["category"] == category
    }


def formatted(value: object, indent: str = "") -> str:
    """A line for each name, so that a new revision is a readable diff."""
    if not isinstance(value, dict):
        return json.dumps(value)
    lines = [f"{indent} {json.dumps(key)}: {formatted(item, indent + ' ')}" for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"


def main() -> None:
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    core, glsl = (json.loads(Path(path).read_bytes()) for path in sys.argv[1:])
    facts = {
        "version": "{major_version}.{minor_version} revision {revision}".format(**core),
        "instructions": instructions(core),
        "GLSL.std.450": instructions(glsl),
        "enumerations": kinds(core, "ValueEnum"),
        "masks": kinds(core, "BitEnum"),
    }
    OUTPUT.write_text(formatted(facts) + "\n")


if __name__ == "__main__":
    main()
