"""A pytest plugin that records a file's pass as soon as all of its long tests have passed in one session."""

import subprocess
from collections import defaultdict
from collections.abc import Generator

import pytest

from . import passes, tree
from .subjects import Dependencies


def pytest_configure(config: pytest.Config) -> None:
    # With these, pytest collects only a part of a file, so the part would look like the whole.
    is_partial = config.getoption("lf", default=False) or any("::" in argument for argument in config.args)
    config.pluginmanager.register(_Recorder(config, may_record=not is_partial))


class _Recorder:
    def __init__(self, config: pytest.Config, *, may_record: bool) -> None:
        self._root, self._may_record = config.rootpath, may_record
        self._waiting: dict[str, set[pytest.Item]] = defaultdict(set)
        self._passed: set[pytest.Item] = set()
        self._start: passes.Pass | None = None

    def _file(self, item: pytest.Item) -> str:
        return str(item.path.relative_to(self._root))

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        """Sees each test before `-k` or `-m` can leave it out."""
        if item.get_closest_marker("long"):
            self._waiting[self._file(item)].add(item)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not any(item.get_closest_marker("long") for item in session.items):
            return
        try:
            self._start = passes.Pass(tree.git(self._root, "rev-parse", "--short", "HEAD"), tree.digests(self._root))
        except (subprocess.CalledProcessError, FileNotFoundError):
            self._start = None  # outside a repository there is nowhere to record

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        report = yield
        if self._start and item.get_closest_marker("long"):
            self._note(item, report, self._start)
        return report

    def _note(self, item: pytest.Item, report: pytest.TestReport, start: passes.Pass) -> None:
        file = self._file(item)
        if not report.passed:
            self._passed.discard(item)
            passes.forget(self._root, file)
        elif report.when == "call":
            self._passed.add(item)
        elif report.when == "teardown" and self._may_record and self._waiting[file] <= self._passed:
            # After an edit during the run, nobody can say which code passed.
            was_edited = Dependencies(self._root, file).changed(start.digests, tree.digests(self._root))
            if not was_edited:
                passes.save(self._root, file, start)
