"""Runs the suite against a site, outside any test file, and sorts the results by clause."""

import contextlib
import io
import sys
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

import pytest

from anyjob.conformance._target import Target


class Check(NamedTuple):
    test: str
    clauses: tuple[str, ...]
    outcome: str
    """Passed, failed or skipped, in lower case."""
    detail: str


class _Collector:
    def __init__(self, target: Target, clauses: Collection[str], progress: Callable[[Check, int], object]) -> None:
        self._target, self._wanted, self._progress = target, set(clauses), progress
        self._clauses: dict[str, tuple[str, ...]] = {}
        self.checks: list[Check] = []

    @pytest.fixture
    def target(self) -> Target:
        return self._target

    def pytest_collection_modifyitems(self, items: list[pytest.Function]) -> None:
        items[:] = [item for item in items if not self._wanted or self._wanted & set(vars(item.function)["clauses"])]
        self._clauses = {item.nodeid: vars(item.function)["clauses"] for item in items}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" or not report.passed:
            crash = getattr(report.longrepr, "reprcrash", None)
            detail = report.longrepr[2].removeprefix("Skipped: ") if isinstance(report.longrepr, tuple) else ""
            name = report.nodeid.rpartition("::")[2].removeprefix("test_").replace("_", " ")
            self.checks.append(
                Check(name, self._clauses[report.nodeid], report.outcome, crash.message if crash else detail)
            )
            self._progress(self.checks[-1], len(self._clauses))


def conform(
    target: Target, clauses: Collection[str] = (), progress: Callable[[Check, int], object] = lambda *_: None
) -> list[Check]:
    """Runs the tests of these clauses, or all. Its files lie under the current directory, which jobs can see."""
    collector = _Collector(target, clauses, progress)
    # Only in modules that pytest imports itself does a failed assertion show its values.
    for module in [name for name in sys.modules if name.startswith(__package__)]:
        del sys.modules[module]
    with (
        tempfile.TemporaryDirectory(prefix="anyjob-conform-", dir=".") as name,
        contextlib.redirect_stdout(io.StringIO()),
    ):
        scratch = Path(name).absolute()
        (scratch / "test_site.py").write_text("from anyjob.conformance import *\n")
        (scratch / "pytest.ini").write_text("[pytest]\n")
        options = [
            f"--basetemp={scratch}/tmp",
            f"--confcutdir={scratch}",
            "-pno:cacheprovider",
            "--import-mode=importlib",
        ]
        if pytest.main([*options, "--capture=sys", str(scratch)], [collector]) == pytest.ExitCode.INTERRUPTED:
            raise KeyboardInterrupt
    return collector.checks
