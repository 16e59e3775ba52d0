"""How many plausible wrong rules `compare --verify` catches in real ACO's code.

Usage: python benchmarks/verify_strength.py CORPUS ... --driver MESA_26 [--rules NAME,...] [--per-rule N,...]

Each rule in wrong_rules/ rewrites the SPIR-V of a few pipelines. Mesa compiles the rewritten modules in
place of the true ones under MESA_SPIRV_READ_PATH, and `compare --verify` judges that against plain Mesa.
A rule that is missed is tried again on more pipelines, in one comparison, so that each gets less search.
A shader whose code changed may still give the same results, so not every affected one can be caught.
"""

import argparse
import hashlib
import json
import shlex
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from wrong_rules import RULES
from wrong_rules.module import Module
from wrong_rules.rewriting import Rule

from fossil_datasets import CorpusError, Item, Pipeline, open_corpus
from fossil_datasets.pack import write_archive

MAX_MODULE_BYTES = 32 << 10
VERDICTS = ("miscompiled", "matched", "unchecked")

Results = dict[str, Counter[str]]

parsed = cache(Module)


class Case(NamedTuple):
    item: Item
    pipeline: Pipeline
    """With the rule's float control."""
    wrong: dict[bytes, bytes]
    """What Mesa is to compile in place of each module."""


def complaint(spirv: bytes) -> str:
    command = ["spirv-val", "--target-env", "vulkan1.3", "--scalar-block-layout", "-"]
    done = subprocess.run(command, input=spirv, capture_output=True)
    return done.stderr.decode() if done.returncode else ""


@cache
def modules_of(item: Item) -> list[bytes]:
    with suppress(CorpusError):
        modules = [stage.spirv for stage in item.pipeline().stages() if stage.reported]
        if all(len(spirv) <= MAX_MODULE_BYTES for spirv in modules):
            return modules
    return []


def with_modules(pipeline: Pipeline, modules: dict[bytes, bytes]) -> Pipeline:
    records = dict(pipeline.dependencies)
    for key, record in records.items():
        if spirv := modules.get(record.spirv):
            records[key] = replace(record, spirv=spirv, info={**record.info, "codeSize": len(spirv)})
    return replace(pipeline, dependencies=records)


def cases_in(items: Sequence[Item], rule: Rule, seen: set[bytes]) -> Iterator[Case]:
    for item in items:
        modules = {spirv for spirv in modules_of(item) if rule.applies_to(parsed(spirv))}
        if modules <= seen or any(map(complaint, modules)):
            continue
        seen |= modules
        prepared = {spirv: rule.prepare(spirv) for spirv in modules}
        wrong = {spirv: rule.apply(spirv) for spirv in prepared.values()}
        for spirv in wrong.values():
            if text := complaint(spirv):
                sys.exit(f"{rule.name} makes invalid SPIR-V of {item.source}/{item.name}: {text}")
        yield Case(item, with_modules(item.pipeline(), prepared), wrong)


def cases(items: Sequence[Item], rule: Rule, seed: int) -> Iterator[Case]:
    """From each of the corpus's top folders in turn. A longer choice starts with every shorter one."""

    def rank(item: Item) -> bytes:
        return hashlib.sha256(f"{seed} {rule.name} {item.source} {item.name}".encode()).digest()

    sets = defaultdict(list)
    for item in sorted(items, key=rank):
        sets[item.source.partition("/")[0]].append(item)
    seen: set[bytes] = set()
    streams = [cases_in(members, rule, seen) for members in sets.values()]
    while streams:
        stream = streams.pop(0)
        if case := next(stream, None):
            yield case
            streams.append(stream)


def fossil_db(folder: Path, options: argparse.Namespace, *words: str) -> str:
    command = [sys.executable, "-m", "fossil", *words, "--target", options.target, "--no-cache"]
    done = subprocess.run([*command, "-j", str(options.jobs)], cwd=folder, capture_output=True, text=True)
    if done.returncode and not done.stdout:
        sys.exit(f"{shlex.join(command)} failed:\n{done.stderr}")
    return done.stdout


def with_folder(driver: str, variable: str, folder: Path) -> str:
    folder.mkdir()
    return f"{driver} {shlex.quote(f'{variable}={folder}')}"


def mesa_file_names(root: Path, options: argparse.Namespace) -> dict[bytes, list[str]]:
    """Mesa looks for a module's replacement under the name by which it dumps the module."""
    dumping = with_folder(options.driver, "MESA_SPIRV_DUMP_PATH", root / "dump")
    fossil_db(root, options, "run", dumping, "--corpus", "corpus", "-o", "dump.parquet")
    names = defaultdict(list)
    for file in (root / "dump").iterdir():
        names[file.read_bytes()].append(file.name)
    if not names:
        sys.exit("the driver dumped no SPIR-V; --driver must name Mesa 26 or later")
    return names


def judge(rule: Rule, root: Path, files: dict[str, bytes], options: argparse.Namespace) -> Counter[str]:
    folder = root / rule.name
    after = with_folder(options.driver, "MESA_SPIRV_READ_PATH", folder)
    for name, spirv in files.items():
        (folder / name).write_bytes(spirv)
    words = ["--corpus", f"corpus/{rule.name}", "--verify", "--format", "json"]
    report = fossil_db(root, options, "compare", options.driver, after, *words)
    (root / f"{rule.name}.json").write_text(report)
    (target,) = json.loads(report)["targets"]
    verdicts = {name: target["verified"][name] for name in VERDICTS}
    failed = len(target["lost"]) + len(target["never_compiled"])
    return Counter(failed=failed, affected=target["affected"], **verdicts)


def measure(
    rules: Sequence[Rule], items: Sequence[Item], most: int, root: Path, options: argparse.Namespace
) -> Results:
    chosen = {rule.name: list(islice(cases(items, rule, options.seed), most)) for rule in rules}
    if not any(chosen.values()):
        sys.exit("none of these rules applies to the corpus")
    for name, group in chosen.items():
        for case in group:
            label = f"{case.item.source}/{case.item.name}".replace("/", "-").replace(".", "_")
            write_archive(root / "corpus" / name / f"{label}.foz", [case.pipeline])
    names = mesa_file_names(root, options)
    print("| Rule | Pipelines | Not compiled | Affected | Miscompiled | Matched | Not checked |")
    print("|---" * 7 + "|")
    results = {}
    for rule in rules:
        group = chosen[rule.name]
        files = {name: new for case in group for old, new in case.wrong.items() for name in names[old]}
        counts = results[rule.name] = judge(rule, root, files, options) if group else Counter()
        cells = [rule.name, len(group), *(counts[name] for name in ("failed", "affected", *VERDICTS))]
        print("|", " | ".join(map(str, cells)), "|", flush=True)
    return results


def share(part: int, whole: int) -> str:
    return f"{part} of {whole}" + (f" ({part / whole:.1%})" if whole else "")


def summarise(rounds: Sequence[Results]) -> None:
    """Shaders are counted in the first round alone, since the later ones have only the hard rules."""
    latest = {name: counts for results in rounds for name, counts in results.items()}
    idle = [name for name, counts in latest.items() if not counts["affected"]]
    missed = [name for name, counts in latest.items() if counts["affected"] and not counts["miscompiled"]]
    total, active = sum(rounds[0].values(), Counter()), len(latest) - len(idle)
    at_once = sum(bool(counts["miscompiled"]) for counts in rounds[0].values())
    print(f"\nRules caught, of those that changed some code: {share(active - len(missed), active)}")
    print(f"Rules caught in the first round: {share(at_once, active)}")
    print(f"Affected shaders caught in it: {share(total['miscompiled'], total['affected'])}")
    print(f"Affected shaders not checked in it: {share(total['unchecked'], total['affected'])}")
    print(f"Missed: {','.join(missed) or 'none'}")
    print(f"Changed no code: {','.join(idle) or 'none'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="+", type=Path)
    parser.add_argument("--driver", required=True, help="RADV 26 or later, with absolute paths")
    parser.add_argument("--target", default="navi31")
    parser.add_argument("--rules", default="*", help="names, with commas between them; * matches")
    parser.add_argument("--per-rule", default="4,16,64", help="the most pipelines in each round")
    parser.add_argument("--seed", type=int, default=0, help="of the choice of pipelines")
    parser.add_argument("-j", "--jobs", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="a new folder for the pipelines, modules and reports")
    options = parser.parse_args()
    patterns = options.rules.split(",")
    for pattern in patterns:
        if not any(fnmatchcase(rule.name, pattern) for rule in RULES):
            parser.error(f"no rule is called {pattern}. Known: {', '.join(rule.name for rule in RULES)}")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists; give --keep a new folder")
    rules = [rule for rule in RULES if any(fnmatchcase(rule.name, pattern) for pattern in patterns)]
    items = [item for item in open_corpus(options.corpus).items if item.size <= 2 * MAX_MODULE_BYTES]
    rounds: list[Results] = []
    with tempfile.TemporaryDirectory() as scratch:
        for most in map(int, options.per_rule.split(",")):
            if rules:
                root = (options.keep or Path(scratch)).absolute() / str(most)
                rounds.append(measure(rules, items, most, root, options))
                rules = [rule for rule in rules if not rounds[-1][rule.name]["miscompiled"]]
    summarise(rounds)


if __name__ == "__main__":
    main()
