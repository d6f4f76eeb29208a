"""Halves the cost of a recorded run, by starting its four Python processes with their modules already imported.

Pulumi is given a virtualenv whose `python` hands the repository's own program, and the stand-ins, to `server.py`. Any
other program, and every run with nodes, starts a Python of its own as it does for a user.
"""

import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
# A fork inherits its server's hash seed. With one server, an input that follows a set's order would never differ.
SERVERS = 2

PYTHON = """#!/bin/sh
case "$*" in
"-m pip list "*) exec cat "{folder}/packages.json" ;;
*"tools.sandbox.plugins"*) is_warm=true ;;
*pulumi-language-python-exec*) [ __main__.py -ef "{root}/__main__.py" ] && is_warm=true ;;
esac
[ -n "$is_warm" ] && [ -z "$KEELYARD_COLD$PYTHONPATH" ] || exec "{python}" "$@"
exec "{python}" -IS "{client}" "{folder}/$(($$ % {servers})).sock" "$@"
"""


@contextmanager
def virtualenv(folder):
    """Makes the folder such a virtualenv, for as long as the block lasts."""
    python = folder / "bin/python"
    python.parent.mkdir()
    client = HERE / "client.py"
    python.write_text(PYTHON.format(folder=folder, root=ROOT, python=sys.executable, client=client, servers=SERVERS))
    python.chmod(0o755)
    with ExitStack() as running:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        commands = ([sys.executable, "-u", HERE / "server.py", folder / f"{number}.sock"] for number in range(SERVERS))
        servers = [running.enter_context(subprocess.Popen(one, **pipes, start_new_session=True)) for one in commands]
        packages = subprocess.check_output([sys.executable, "-m", "pip", "list", "-v", "--format", "json"])
        (folder / "packages.json").write_bytes(packages)
        for server in servers:
            assert server.stdout.readline() == b"ready\n", "the program or a stand-in can't be imported"
        yield folder
