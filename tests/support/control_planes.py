"""Runs the programs that handle snapshots, with the real restic. Each machine is a folder."""

import os
import re
import subprocess
import sys

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from components.engine.login import private_text, public_text
from components.ssh import script
from tests.support import restic
from tests.support.stack import Result
from tools.sandbox.tools import conda

PASSWORD = "the stack's password"
PASSWORDS = [PASSWORD, "the second password", "the third password"]  # one for each rotation
SUFFIXES = ["", "-2-0a0a0a0a", "-3-0b0b0b0b"]
KEYS = [Ed25519PrivateKey.generate() for _ in PASSWORDS]

STAND_INS = {
    # It runs only the forced command, after a greeting, as a login's shell may.
    "ssh": """machine=$WORLD/${*: -2:1}
[ ! -e "$machine/off" ] || { echo "ssh: No route to host" >&2; exit 255; }
printf 'Welcome'; exec "$machine/state/bin/holder"
""",
    "crictl": """[ "$1" = ps ] || echo "what etcd held at $NOW" >"${*: -1}"; echo etcd""",
    "kubectl": "true",
    "date": 'echo "$NOW"',
    "stat": """[ "$1" != -f ] || exec echo "${FREE_BLOCKS:-900000} 1000000 4096"; exec /usr/bin/stat "$@" """,
}


class Machine:
    def __init__(self, world, name):
        self.world, self.name, self.folder = world, name, world / name
        self.state = self.folder / "state"
        (self.state / "bin").mkdir(parents=True)
        self.install("holder")

    def install(self, program, **data):
        text = script.source(f"kubeadm/scripts/programs/{program}.sh").replace("/var/lib/keelyard", str(self.state))
        text = re.sub(r"(/run|/var/lib/etcd)(?=/keelyard)", str(self.folder), text)
        write_program(self.state / "bin" / program, "set -euo pipefail\n" + script.assignments(data) + text)

    def as_control_plane(self, holders, sources=None, bucket="", keep=2, rotations=0):
        (self.state / "member").touch()
        (self.state / "copies.key").write_text(private_text(KEYS[rotations]))
        (self.state / "copies.key").chmod(0o600)
        shared = {"NODE": self.name, "RESTIC_PASSWORD": PASSWORDS[rotations], "SUFFIX": SUFFIXES[rotations]}
        shared |= {"EARLIER_PASSWORDS": PASSWORDS[:rotations][::-1], "EARLIER_SUFFIXES": SUFFIXES[:rotations][::-1]}
        keys = {"PUBLIC_KEYS": [public_text(key) for key in KEYS[: rotations + 1]], "EARLIER_LOGINS": []}
        self.install("backup", **shared, KEEP=keep, CRI_SOCKET="", S3_FOLDER=bucket, S3_CA_FILE="")
        peers = {"HOLDERS": holders, "SOURCES": sources or [self.name, *holders], "SSH_CONFIG": "", "KNOWN_HOSTS": ""}
        self.install("copy-snapshots", **shared, **peers, **keys, HAS_BUCKET=False, PATIENCE=300)
        return self

    def run(self, program, *words, stdin="", **variables):
        path = os.pathsep.join([str(self.world / "bin"), os.environ["PATH"]])
        environment = {"PATH": path, "WORLD": str(self.world), "HOME": str(self.folder), "LC_ALL": "C", **variables}
        command = [self.state / "bin" / program, *words]
        ran = subprocess.run(command, input=stdin, env=environment, capture_output=True, text=True, check=False)
        return Result(ran.returncode, ran.stdout, ran.stderr)

    def back_up(self, day, kind="scheduled", **variables):
        result = self.run("backup", kind, NOW=f"202701{day:02}-000000", **variables)
        assert result.status == 0, result.text
        return result.stdout.strip()

    def held(self):
        return sorted(self.run("holder", stdin="snapshots\n").stdout.split()[1:])

    def fetch(self, snapshot):
        return self.run("copy-snapshots", "fetch", snapshot, self.folder / "fetched")

    def copy_error(self):
        note = self.state / "copy-error"
        return note.read_text() if note.exists() else None


def write_program(path, text):
    path.write_text(f"#!/usr/bin/env bash\n{text}\n")
    path.chmod(0o700)


def machines_in(tmp_path):
    """Returns what makes a machine of a given name."""
    (tmp_path / "bin").mkdir()
    real = conda.install("restic", "0.18", dependencies=False) / "bin/restic"
    is_new = '[[ $* == "--quiet --repo $3 init" && ! -e $3/config ]]'
    quick_init = f'if {is_new}; then exec {sys.executable} -I {restic.__file__} "$3"; fi'
    write_program(tmp_path / "bin/restic", f'{quick_init}\nexec {real} "$@"')
    for name, text in STAND_INS.items():
        write_program(tmp_path / "bin" / name, text)
    return lambda name: Machine(tmp_path, name)
