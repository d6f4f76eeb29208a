"""The sandbox's command line."""

import argparse
import os
import sys
from importlib.util import find_spec
from pathlib import Path

from .errors import SandboxError
from .product import config

# Of the extra `sandbox` in pyproject.toml. What needs them is imported only once they are known to be there.
_EXTRA = ("filelock", "paramiko", "pip", "rattler")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="sandbox", description="A cloud on one Linux machine, for real clusters.")
    actions = parser.add_subparsers(dest="action", required=True)

    def add(name: str, purpose: str, usage: str = "", *, stack: bool = False) -> argparse.ArgumentParser:
        action = actions.add_parser(name, help=purpose, description=purpose, usage=f"sandbox {name} {usage}")
        if stack:
            action.add_argument("--stack", help="by default the NAME of Pulumi.NAME.yaml, or the stack used last")
        return action

    up = add("up", "build a cluster, or apply an edit to it", "[STACK_FILE] [-- PULUMI_FLAGS]", stack=True)
    up.add_argument(
        "file", nargs="?", type=Path, help="by default your Pulumi.dev.yaml, or the sandbox's own until you edit that"
    )
    add("preview", "run pulumi preview", "STACK_FILE [-- PULUMI_FLAGS]", stack=True).add_argument("file", type=Path)
    add("exec", "run pulumi, kubectl, ssh NODE, curl or a shell inside", "-- COMMAND...", stack=True)
    add("kill", "cut a machine's power", "NODE").add_argument("node")
    add("start", "switch a machine on", "NODE").add_argument("node")
    add("down", "remove all that the sandbox made, except its caches")
    return parser


def _project() -> Path:
    from .world.lifecycle import IMPORT_ROOT

    for folder in (Path.cwd(), IMPORT_ROOT):
        if (folder / "Pulumi.yaml").exists():
            return folder
    raise SandboxError("there is no Pulumi.yaml here. Run this in your Pulumi project's folder.")


def _run(words: list[str]) -> int:
    from . import commands, default_file
    from .home import Home

    split = words.index("--") if "--" in words else len(words)
    options, rest, home = _parser().parse_args(words[:split]), words[split + 1 :], Home.current()
    if options.action == "up":
        return commands.up(home, _project(), options.file or default_file.of(_project()), options.stack, rest)
    if options.action == "preview":
        return commands.preview(home, _project(), options.file, options.stack, rest)
    if options.action == "exec":
        return commands.execute(home, options.stack, rest or [os.environ.get("SHELL", "sh")])
    return commands.down(home) if options.action == "down" else commands.switch(home, options.action, options.node)


def main() -> None:
    if not all(map(find_spec, _EXTRA)):
        sys.exit("sandbox: its packages are not installed. Run: pip install 'keelyard[sandbox]'")
    try:
        sys.exit(_run(sys.argv[1:]))
    except (SandboxError, config.ConfigError) as error:
        sys.exit(f"sandbox: {error}")
    except KeyboardInterrupt:
        sys.exit("sandbox: stopped. Run it again to carry on.")


if __name__ == "__main__":
    main()
