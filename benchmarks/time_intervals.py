"""How often `--time` shows a difference where there is none, and where one was planted.

    python benchmarks/time_intervals.py SHADER_DB
    python benchmarks/time_intervals.py SHADER_DB --busy
    python benchmarks/time_intervals.py SHADER_DB --plant 2

The slowdown is an idle loop in each call of malloc. Both sides load it, and only AFTER's has any length.
It needs gcc and RADV.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import mean

import fossil

SLOW_MALLOC = """
#include <stdlib.h>
void *__libc_malloc(size_t);
static int turns;
__attribute__((constructor)) static void start(void) { turns = getenv("TURNS") ? atoi(getenv("TURNS")) : 0; }
void *malloc(size_t size) {
    for (volatile int turn = 0; turn < turns; turn++) {}
    return __libc_malloc(size);
}
"""
TRIAL_TURNS = 1000


def planted(folder: Path, corpus: Path, percent: float) -> list[str]:
    library = folder / "slow_malloc.so"
    subprocess.run(
        ["gcc", "-O2", "-shared", "-fPIC", "-xc", "-", "-o", library], input=SLOW_MALLOC.encode(), check=True
    )

    def sides(turns: int) -> list[str]:
        return [f"radv LD_PRELOAD={library} TURNS={each:06}" for each in (0, turns)]

    trial = fossil.compare(*(fossil.run(side, corpus) for side in sides(TRIAL_TURNS)), rounds=4)
    return sides(round(TRIAL_TURNS * percent / 100 / trial.time["change"][0]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--trials", type=int, default=20)
    parser.add_argument("--rounds", type=int, help="by default as many as --time takes")
    parser.add_argument("--plant", type=float, metavar="PERCENT")
    parser.add_argument("--busy", action="store_true", help="keep every core busy meanwhile")
    arguments = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["FOSSIL_DB_CACHE"] = str(folder / "cache")
        sides = planted(folder, arguments.corpus, arguments.plant) if arguments.plant else ["radv"] * 2
        runs = [fossil.run(side, arguments.corpus) for side in sides]
        for _ in os.sched_getaffinity(0) if arguments.busy else ():
            stack.callback(
                stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill
            )
        trials = []
        for _ in range(arguments.trials):
            started = time.monotonic()
            trials.append(each := fossil.compare(*runs, time=True, rounds=arguments.rounds).time.iloc[0])
            figures = f"{each['change']:+.2%} +/- {each['margin']:.2%} (n={each['rounds']})"
            print(f"{figures} in {time.monotonic() - started:.0f} s", flush=True)
    slower, faster = (sum(sign * each["change"] > each["margin"] for each in trials) for sign in (1, -1))
    print(f"Of {len(trials)} trials, {slower} showed a slowdown and {faster} a speed-up.")
    print(f"The mean change was {mean(each['change'] for each in trials):+.2%}.")


if __name__ == "__main__":
    main()
