"""Builds Go programs from their modules. Go's own cache lets a build that was cut short resume."""

import json
import os
import re
import shutil
from pathlib import Path

from .. import cache
from ..shell import run
from . import conda
from .go_programs import GoProgram

_OLDEST_GO = (1, 26)


def build(program: GoProgram) -> Path:
    """The folder that holds the program's binaries."""
    label = f"building {program.name} {program.version} (about {program.minutes} min, once)"
    return cache.folder(f"go/{program.name}-{program.version}", label, lambda out: _compile(program, out))


def source(module: str, version: str) -> Path:
    """The folder, in Go's cache, that holds a module's files."""
    return Path(json.loads(run(_toolchain(), "mod", "download", "-json", f"{module}@{version}", cwd=Path("/")))["Dir"])


def _toolchain() -> str:
    if installed := shutil.which("go"):
        found = re.search(r"go(\d+)\.(\d+)", run(installed, "version"))
        if found and tuple(map(int, found.groups())) >= _OLDEST_GO:
            return installed
    return str(conda.install("go-nocgo", "1.26") / "bin/go")


def _compile(program: GoProgram, out: Path) -> None:
    go = _toolchain()
    module = cache.root() / "go-modules" / f"{program.name}-{program.version}"
    shutil.rmtree(module, ignore_errors=True)
    module.mkdir(parents=True)
    for name, text in program.files.items():
        (module / name).parent.mkdir(parents=True, exist_ok=True)
        (module / name).write_text(text)
    env = {**os.environ, "CGO_ENABLED": str(int(program.cgo)), "GOFLAGS": "-mod=mod -buildvcs=false"}

    env |= {"GOGC": "400", "GOMEMLIMIT": "2GiB"}  # the compiler spends much of its time collecting garbage

    def tool(*arguments: str) -> str:
        return run(go, *arguments, cwd=module, env=env)

    tool("mod", "init", f"keelyard.build/{program.name}")
    replacements = dict(program.replacements)
    if program.staging_version:
        info = json.loads(tool("list", "-m", "-json", f"{program.module}@{program.version}"))
        staged = re.findall(r"(\S+) => \./staging/", Path(info["GoMod"]).read_text())
        replacements |= {name: f"{name}@{program.staging_version}" for name in staged}
    replace = [f"-replace={old}={new}" for old, new in replacements.items()]
    tool("mod", "edit", f"-require={program.module}@{program.version}", *replace)
    stamps = "".join(f" -X {name}={value}" for name, value in program.variables.items())
    flags = [
        "-trimpath",
        "-gcflags=all=-dwarf=false -N -l",
        # The last match counts. All programs share one build of the standard library.
        *(f"-gcflags={pattern}=-dwarf=false" for pattern in ("std", *program.optimised)),
        f"-ldflags=-s -w{stamps}",
    ]
    for binary, package in program.packages.items():
        verb = ("test", "-c", "-vet=off") if binary.endswith(".test") else ("build",)
        tool(*verb, *flags, "-o", str(out / binary), package)
