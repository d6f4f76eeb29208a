"""Logs in to one new server, and runs the scripts that set up any other worker."""

import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from . import marks
from .authority import Authority
from .decisions import Admitted
from .https import Problem

_BOOT_SECONDS = 600  # Ubuntu's first boot can stall for four minutes without a public address
_SSH_FAILED = 255
_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=3",
    "HostKeyAlgorithms=ssh-ed25519",
    "IdentitiesOnly=yes",
    "LogLevel=ERROR",
    "ServerAliveInterval=15",
    # The key of the first login is pinned for the others. The address is Hetzner's word, in its private network.
    "StrictHostKeyChecking=accept-new",
)


def filled_in(text: str, group: str, values: Mapping[str, str]) -> str:
    for word, value in values.items():
        if "'" in value:
            raise Problem(f"Its {word} has a quote in it.")
        text = text.replace(marks.blank(group, word), value)
    return text


def _run(folder: Path, address: str, seconds: int, text: str) -> "subprocess.CompletedProcess[str]":
    options = [f"-o{option}" for option in (*_OPTIONS, f"UserKnownHostsFile={folder}/known_hosts")]
    command = ["ssh", "-F/dev/null", f"-i{folder}/key", *options, f"root@{address}", f"timeout -k 10 {seconds} bash -s"]
    return subprocess.run(command, input=text, capture_output=True, text=True, errors="replace", check=False)


def _wait_for_ssh(folder: Path, address: str) -> None:
    deadline = time.monotonic() + _BOOT_SECONDS
    while (ran := _run(folder, address, 10, "")).returncode == _SSH_FAILED:
        if time.monotonic() > deadline:
            raise Problem(f"It took no login at {address} in {_BOOT_SECONDS // 60} minutes: {ran.stderr.strip()}")
        # sshd shuts out an address that fails to log in too often.
        time.sleep(6 if "Permission denied" in ran.stderr else 1)


def join(one: Admitted, key: str, endpoint: str, authority: Authority, is_due: Callable[[], bool]) -> None:
    """`is_due` is asked before each script, as the last one would wipe a node that another joiner has joined."""
    name, group = one.server["name"], one.server["labels"][marks.GROUP]
    certificate, serving_key = authority.serving_pair(name, one.address)
    values = {"name": name, "address": one.address, "id": str(one.server["id"])}
    values |= {"certificate": certificate, "key": serving_key}
    with tempfile.TemporaryDirectory() as place:
        folder = Path(place)
        (folder / "key").touch(0o600)
        (folder / "key").write_text(key)
        _wait_for_ssh(folder, one.address)
        for script in one.group["scripts"]:
            if not is_due():
                return
            values["kubeconfig"] = authority.joining_kubeconfig(name, endpoint)  # anew, as an install may take long
            ran = _run(folder, one.address, script["seconds"], filled_in(script["text"], group, values))
            if ran.returncode:
                raise Problem(ran.stderr.strip() or f"A script ended with the status {ran.returncode}.")
