"""`reduce` from start to end: finding the shader, shrinking it, and saying what is left."""

import os
import shlex
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from fossil.commands.explain import text
from fossil.commands.explain.recompile import rerun_of
from fossil.commands.reduce import subjects
from fossil.commands.reduce.cases import CRASH, VERIFY, Case, cases
from fossil.commands.reduce.search import Search
from fossil.commands.reduce.trial import Trial, WarmCompiler, warm_compilers
from fossil.commands.verify.corpus import is_verifiable, require_verifiable, verify_corpus
from fossil.config.configuration import pinned
from fossil.config.run_options import RunOptions
from fossil.errors import UserError
from fossil.messages import note, wants_colour
from fossil.system.children import scratch_folder
from fossil_reports.compare.selection import Selection
from fossil_reports.gates import Rule
from fossil_reports.names.chips import target_name
from fossil_reports.names.words import printable
from fossil_reports.runs.run import Run

# A candidate that takes this much longer than the original is of no use, and may never end.
_SLOWDOWN, _LEAST_SECONDS = 10, 10


def reduce(
    runs: tuple[Run, Run],
    fault: Rule | str,
    wanted: str | None,
    selection: Selection,
    options: RunOptions,
    output: Path,
    seconds: float,
) -> None:
    """After Ctrl-C or SIGTERM the best so far is written and described, and the interruption is passed on."""
    found = cases(runs, fault, wanted, selection)
    used = runs[1:] if fault == CRASH or runs[0] is runs[1] else runs
    with _private_cache():
        case = _first_mismatch(used, found, options) if fault == VERIFY else found[0]
        with warm_compilers(used, case, options) as compilers:
            search = _start(fault, case, compilers, output)
            sizes, started = search.sizes(), time.monotonic()
            interruption, ending = None, ""
            try:
                if not search.run(seconds):
                    ending = ". It reached --time-limit, and may shrink further"
            except KeyboardInterrupt as stop:
                interruption, ending = stop, ". It was interrupted"
            finally:
                search.save(search.best)
            note(f"Tried {search.steps} candidates in {time.monotonic() - started:.0f} s{ending}")
            print(printable(f"{case.name} ({case.targets[1]})".removesuffix(" ()")))
            for part, before, after in zip(search.parts, sizes, search.sizes(), strict=True):
                print(f"{part.name}: {before} -> {after} {part.unit}")
            print(printable(search.symptom))
            # An interrupted worker still owes its answer.
            if not interruption and (fault == VERIFY or _is_about_code(fault)):
                _print_code(search, compilers)
    print(f"\nTo reproduce: {printable(shlex.join(_command(used, case, fault, output)))}")
    if interruption:
        raise interruption


@contextmanager
def _private_cache() -> Iterator[None]:
    earlier = os.environ.get("FOSSIL_DB_CACHE")
    with scratch_folder() as folder:
        os.environ["FOSSIL_DB_CACHE"] = str(folder)
        try:
            yield
        finally:
            os.environ.pop("FOSSIL_DB_CACHE")
            os.environ.update({"FOSSIL_DB_CACHE": earlier} if earlier else {})


def _first_mismatch(runs: Sequence[Run], found: list[Case], options: RunOptions) -> Case:
    """In AFTER's code. A shader that BEFORE gets wrong too is not the change's fault."""
    keys = {(target_name(case.targets[1]), case.source, case.pipeline, case.stage): case for case in found}
    configuration, narrowed = rerun_of(runs[-1], list(keys), options)
    require_verifiable(configuration)
    control = next(
        (each for run in runs[:-1] if is_verifiable(each := rerun_of(run, list(keys), options)[0])), None
    )
    mismatches = {
        (target_name(findings.target), each.item.source, each.item.name, each.verdict.stage)
        for findings in verify_corpus(configuration, narrowed, before=control)
        for each in findings.having("mismatch")
        if control is None or each.verdict.control == "matched"
    }
    if case := next((case for key, case in keys.items() if key in mismatches), None):
        return case
    raise UserError(f"verify finds nothing that {'only ' * (len(runs) > 1)}{runs[-1].title!r} gets wrong")


def _start(fault: Rule | str, case: Case, compilers: list[WarmCompiler], output: Path) -> Search:
    after = compilers[-1]
    content = after.item.load()
    places = (path.resolve() for path in after.side.corpus.paths)
    if output.exists() and any(map(output.resolve().is_relative_to, places)):
        raise UserError(f"-o {output} would overwrite a part of the corpus. Name another file")
    parts = subjects.parts_of(content, case.stage, output, after.side.backend.options.get("path"))
    trial, started = Trial(fault, compilers), time.monotonic()
    symptom = trial.symptom(content)
    if symptom is None:
        raise UserError(
            f"{case.name} no longer has this fault. Has the compiler changed? Run `compare` again"
        )
    for compiler in compilers:
        compiler.timeout = min(
            compiler.timeout, max(_LEAST_SECONDS, _SLOWDOWN * (time.monotonic() - started))
        )
    content = parts[0].put(content, parts[0].code)
    if trial.symptom(content) is None:
        raise UserError(f"{case.name} has this fault only with its pipeline's state. End the name in .foz")
    note(f"Reducing {case.name}: {symptom}")
    return Search(trial, parts, content, symptom, lambda best: subjects.write(best, parts, output))


def _is_about_code(fault: Rule | str) -> bool:
    return isinstance(fault, Rule) and fault.subject not in ("lost", "gained")


def _print_code(search: Search, compilers: list[WarmCompiler]) -> None:
    if len(compilers) == 2:
        before, after = (compiler.listings(search.best) for compiler in compilers)
        for paragraph in text.code_changes(before, after, text.View(None, False, 3, wants_colour())):
            print("", *paragraph, sep="\n")


def _command(runs: Sequence[Run], case: Case, fault: Rule | str, output: Path) -> list[str]:
    titles = [pinned(run.title, run.metadata.get("commit")) for run in runs]
    where = ["--corpus", str(output), *(["--target", case.targets[1]] if case.targets[1] else [])]
    if isinstance(fault, Rule) and _is_about_code(fault):
        return ["fossil-db", "compare", *titles, *where, "--fail-on", fault.text]
    # `compare` refuses a side on which nothing compiles.
    failing = titles[0] if isinstance(fault, Rule) and fault.subject == "gained" else titles[-1]
    return ["fossil-db", "verify" if fault == VERIFY else "run", failing, *where]
