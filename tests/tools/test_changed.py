"""`bin/test --changed`, in a small repository of its own."""

import os
import re
import subprocess
import sys
from fnmatch import fnmatch

import pytest
import yaml

from tests.support.stack import ROOT
from tools.changed import subjects, tree

TESTS = """
import os, pathlib, pytest
{imports}
pytestmark = pytest.mark.long
def test_one():
    exec(os.environ.get("IN_{name}", ""))
def test_two():
    pass
"""
FILES = {
    ".gitignore": "__pycache__\n",
    "pytest.ini": "[pytest]\nmarkers = long\naddopts = -p tools.changed.plugin -p no:hypothesispytest\n",
    "code/shared.py": "SIZE = 1\n",
    "code/a.sh": "echo a\n",
    "code/b.yaml": "version: 1.10\n",
    "code/spare.py": "",
    "docs/page.md": "Run it.\n",
    "tests/__init__.py": "",
    "tests/durations.json": '{"tests/test_a.py": 100, "tests/test_b.py": 200}',
    "tests/subjects.yaml": """
        subjects: {a: [code/a.*], b: [code/b.*], spare: [code/spare.py]}
        unused: [tests/*]
        files: {tests/test_a.py: [a], tests/test_b.py: [b]}""",
    "tests/helper.py": 'PAGE = "docs/page.md"\n',
    "tests/test_a.py": TESTS.format(name="A", imports="from . import helper"),
    "tests/test_b.py": TESTS.format(name="B", imports=""),
    "tests/test_unlisted.py": TESTS.format(name="UNLISTED", imports=""),
    "tests/test_quick.py": "def test_quick():\n    pass\n",
}
ALL = ["a", "b", "unlisted"]


def python(folder, *words, **variables):
    environment = {**os.environ, "PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", **variables}
    command = [sys.executable, "-m", *words]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)


def due(folder):
    listed = python(folder, "tools.changed", "--list")
    assert listed.returncode == 0, listed.stderr
    return re.findall(r"^tests/test_(\w+)\.py \(", listed.stdout, re.MULTILINE)


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "repository"
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    tree.git(folder, "init")
    tree.git(folder, "add", ".")
    tree.git(folder, "-c", "user.name=a", "-c", "user.email=a@example.com", "commit", "--no-gpg-sign", "-m", "Begin")
    return folder


def test_a_run_that_was_killed_resumes_in_any_worktree_and_says_why(repository, tmp_path):
    killed = python(repository, "tools.changed", IN_B="os._exit(9)")
    assert killed.returncode == 9
    assert "tests/test_a.py (100 s): it has no pass on record" in killed.stdout
    assert "3 of 3 long files to run: about 5 min, and 1 of them not timed." in killed.stdout
    tree.git(repository, "worktree", "add", str(tmp_path / "other"))
    assert "4 passed" in python(tmp_path / "other", "tools.changed").stdout
    assert python(repository, "tools.changed").stdout == "All 3 long files have passed on this code.\n"

    (repository / "code/a.sh").write_text("echo b\n")
    said = python(repository, "tools.changed", "--list").stdout
    assert f"code/a.sh changed since it passed on {tree.git(repository, 'rev-parse', '--short', 'HEAD')}" in said
    assert due(repository) == ["a", "unlisted"]


def test_only_a_whole_pass_on_code_that_stood_still_counts_and_a_failure_takes_it_back(repository):
    python(repository, "pytest", "-k", "one")
    python(repository, "pytest", "tests/test_a.py::test_one")
    python(repository, "pytest", "tests/test_b.py", IN_B="pytest.skip()")
    python(repository, "pytest", "tests/test_a.py", IN_A="pathlib.Path('code/a.sh').write_text('echo b')")
    (repository / "code/a.sh").write_text(FILES["code/a.sh"])
    assert due(repository) == ALL
    python(repository, "pytest")
    assert python(repository, "pytest", "tests/test_b.py::test_one", IN_B="assert False").returncode == 1
    assert due(repository) == ["b"]


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("code/shared.py", '"""Shared."""\n\nSIZE = 1  # one\n"""The size."""\n', []),
        ("code/a.sh", "# Says a.\necho a # again\n", []),
        ("code/b.yaml", "# Which one.\nversion: 1.10\n", []),
        ("code/b.yaml", "version: 1.1\n", ["b", "unlisted"]),
        ("code/a.sh", "echo 'a # b'\n", ["a", "unlisted"]),
        ("code/a.sh", None, ["a", "unlisted"]),
        ("code/shared.py", "SIZE = 2\n", ALL),
        ("code/shared.py", "SIZE = (\n", ALL),
        ("code/spare.py", "NAMED_BY_NO_FILE = True\n", ALL),
        ("code/new.txt", "not committed", ALL),
        ("docs/page.md", "Run it twice.\n", ["a"]),
        ("tests/helper.py", "PAGE = None\n", ["a"]),
        ("tests/test_b.py", "import pytest\n", ["b"]),
        ("tests/test_quick.py", "", []),
    ],
)
def test_which_files_an_edit_runs_again(repository, path, text, expected):
    before = tree.digests(repository)
    if text is None:
        (repository / path).unlink()
    else:
        (repository / path).write_text(text)
    now = tree.digests(repository)
    again = [name for name in ALL if subjects.Dependencies(repository, f"tests/test_{name}.py").changed(before, now)]
    assert again == expected


def test_the_table_names_only_what_exists():
    table = yaml.safe_load((ROOT / subjects.TABLE).read_text())
    paths = [
        str(path.relative_to(ROOT))
        for top in ("components", "manifests", "tests", "tools")
        for path in (ROOT / top).rglob("*")
    ]
    patterns = [pattern for listed in table["subjects"].values() for pattern in listed]
    assert [pattern for pattern in patterns if not any(fnmatch(path, pattern) for path in paths)] == []
    assert table["files"].keys() - set(subjects.long_files(ROOT)) == set()
    assert {subject for named in table["files"].values() for subject in named} == table["subjects"].keys()
