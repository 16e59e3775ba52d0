"""`pytest --quick`: every test file gets an equal share of one minute, and spends it on its cheapest tests.

Every run of pytest remembers what each test cost, so nobody keeps a list of slow tests.
"""

import os
from collections import Counter, defaultdict
from itertools import chain, zip_longest
from statistics import mean

import pytest

# For each of xdist's workers. Finishing its last test takes the rest of the minute.
DEADLINE_SECONDS = 50
# The CPU time of all the shares together. A file's last test overruns its share, which about doubles this.
SHARED_SECONDS = 45
SLOW_SECONDS = 1.5
GUESSED_SECONDS = 0.05
_CACHE_KEY = "fossil-db/cpu-seconds"


def file_of(test):
    return test.partition("::")[0]


def estimates(tests, known):
    """A test that has never run is taken to cost what the others of its file do."""
    by_file = defaultdict(list)
    for test, seconds in known.items():
        by_file[file_of(test)].append(seconds)
    means = {file: mean(seconds) for file, seconds in by_file.items()}
    return {test: known.get(test, means.get(file_of(test), GUESSED_SECONDS)) for test in tests}


def in_turns(costs):
    """The folders take turns, a file at a time, so that the deadline cuts no package out."""
    folders = defaultdict(lambda: defaultdict(list))
    for test in costs:
        folders[os.path.dirname(file_of(test))][file_of(test)].append(test)
    files = chain.from_iterable(zip_longest(*(files.values() for files in folders.values()), fillvalue=[]))
    return [test for tests in files for test in sorted(tests, key=costs.get)]


def within_shares(costs, share):
    chosen, spent = [], Counter()
    for test in in_turns(costs):
        if costs[test] <= SLOW_SECONDS and spent[file_of(test)] <= share:
            chosen.append(test)
            spent[file_of(test)] += costs[test]
    return chosen


def _cpu_seconds():
    """With that of finished children. Unlike the wall clock, it is the same on a busy machine."""
    return sum(os.times()[:4])


class Costs:
    def __init__(self, config):
        self.config = config
        self.known = config.cache.get(_CACHE_KEY, {})
        self.spent = Counter()
        self._skipped = set()

    def pytest_runtest_logstart(self):
        self._start = _cpu_seconds()

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self):
        report = yield
        # On the report, it travels from xdist's workers to the process that stores it.
        report.cpu_seconds = _cpu_seconds() - self._start
        return report

    def pytest_runtest_logreport(self, report):
        if report.skipped:
            self._skipped.add(report.nodeid)
        elif report.when == "teardown" and report.nodeid not in self._skipped:
            self.known[report.nodeid] = round(report.cpu_seconds, 3)
            self.spent[file_of(report.nodeid)] += report.cpu_seconds

    def pytest_sessionfinish(self):
        if not hasattr(self.config, "workerinput"):
            self.config.cache.set(_CACHE_KEY, self.known)


class Quick:
    def __init__(self, costs):
        self._costs = costs

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        by_name = {item.nodeid: item for item in items}
        self._share = SHARED_SECONDS / max(1, len(set(map(file_of, by_name))))
        chosen = within_shares(estimates(by_name, self._costs.known), self._share)
        items[:] = [by_name.pop(test) for test in chosen]
        self._costs.config.hook.pytest_deselected(items=list(by_name.values()))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item):
        """For when the estimates were too low."""
        if _cpu_seconds() > DEADLINE_SECONDS:
            pytest.skip("the minute is over")
        if self._costs.spent[file_of(item.nodeid)] > self._share:
            pytest.skip("its file has used its share of the minute")
