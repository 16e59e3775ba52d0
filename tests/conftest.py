from dataclasses import dataclass

import pytest

from tests.support import quick


def pytest_addoption(parser):
    parser.addoption(
        "--quick", action="store_true", help="run the cheapest tests of every file, for one minute"
    )


def pytest_configure(config):
    if hasattr(config, "cache"):
        config.pluginmanager.register(costs := quick.Costs(config))
        if config.getoption("--quick"):
            config.pluginmanager.register(quick.Quick(costs))


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """No test reads or writes the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FOSSIL_DB_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@dataclass
class Finished:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """`cli("run", "radv", ...)` runs the command in this process, in an empty folder."""
    from fossil.cli import main

    monkeypatch.chdir(tmp_path)

    def invoke(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Finished(stop.value.code or 0, *capsys.readouterr())

    return invoke


@pytest.fixture
def toy(tmp_path, monkeypatch):
    """The toy back end, with an empty corpus and an empty cache."""
    from fossil.backends import BACKENDS
    from tests.support import toy_backend

    monkeypatch.setitem(BACKENDS, "toy", toy_backend.ENTRY)
    monkeypatch.setenv("FOSSIL_DB_CACHE", str(tmp_path / "cache"))
    return toy_backend.Bench(tmp_path / "toy")
