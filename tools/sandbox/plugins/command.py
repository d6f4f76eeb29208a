"""Stands in for pulumi-command. With nodes it runs commands for real; without, it records those for a node."""

import json
import os
import secrets
import subprocess
import threading
from contextlib import suppress

from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from .. import cache
from ..home import Home, Record
from ..recorder import machines, sshd
from .plugin import UNKNOWN, Plugin, Refused, Resource

_Result = tuple[str, str, str]  # what went wrong, if anything; standard output; standard error


def _run_remotely(command: str, inputs: Record) -> _Result:
    from .dial import dial  # paramiko is slow to import, and previews don't need it

    if inputs.get("environment"):
        raise Refused("unable to set environment: the server accepts none of it")
    session = dial(inputs["connection"]).open_session()  # like the real one, never closed
    session.exec_command(command)

    def send() -> None:
        with suppress(OSError, EOFError):
            session.sendall(inputs.get("stdin", "").encode())
            session.shutdown_write()

    threading.Thread(target=send, daemon=True).start()
    stdout, stderr = (
        stream().read().decode(errors="replace") for stream in (session.makefile, session.makefile_stderr)
    )
    status = session.recv_exit_status()
    if status < 0:
        return "wait: remote command exited without exit status or exit signal", stdout, stderr
    return f"Process exited with status {status}" if status else "", stdout, stderr


def _run_locally(command: str, inputs: Record) -> _Result:
    result = subprocess.run(
        [*inputs.get("interpreter", ["/bin/sh", "-c"]), command],
        input=inputs.get("stdin", ""),
        env={**os.environ, **inputs.get("environment", {})},
        cwd=inputs.get("dir"),
        capture_output=True,
        text=True,
        check=False,
    )
    return f"exit status {result.returncode}" if result.returncode else "", result.stdout, result.stderr


def _public_half(text: str) -> str:
    load = serialization.load_ssh_private_key if "OPENSSH" in text else serialization.load_pem_private_key
    form = (serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH)
    return load(text.encode(), None).public_key().public_bytes(*form).decode()


def _pretend(home: Home, resource: Resource, command: str, inputs: Record) -> _Result:
    """A first login prints the host's key; every other step prints a nonce."""
    if command.endswith(".sh"):
        hops = list(filter(None, (inputs["connection"].get("proxy"), inputs["connection"])))
        for hop in hops:
            if refusal := sshd.refusal(home, hop["host"], [_public_half(hop["privateKey"])], hop["hostKey"]):
                raise Refused(f"ssh: handshake failed: {refusal}")
        sent = machines.file_on(home, [hop["host"] for hop in hops], command.split()[-1])
        if not sent.exists():
            return "Process exited with status 127", "", f"bash: {command.split()[-1]}: No such file or directory"
        machines.run(home, sent.read_text())
        sent.unlink()
        return "", "", ""
    if resource.name.endswith(("-contact", "-pin-host-key")):
        key = ed25519.Ed25519PrivateKey.from_private_bytes(cache.digest(resource.name).ljust(32).encode()).public_key()
        return "", key.public_bytes(serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH).decode(), ""
    return "", secrets.token_hex(4), ""


_OF_HETZNERS_API = {"RECORD_ZONE", "NODE_GROUP"}  # the variables of the scripts that need no node


class CommandPlugin(Plugin):
    def replaces(self, resource: Resource, old: Record, new: Record) -> list[str]:
        return ["triggers"] if old.get("triggers") != new.get("triggers") else []

    def preview(self, resource: Resource, state: Record, new: Record) -> Record:
        unchanged = state and all(new.get(key) == value for key, value in state.items() if key in new)
        return {**new, **{stream: state[stream] if unchanged else UNKNOWN for stream in ("stdout", "stderr")}}

    def create(self, resource: Resource, inputs: Record) -> tuple[str, Record]:
        return resource.name + secrets.token_hex(4), self._run(resource, inputs.get("create"), inputs)

    def update(self, resource: Resource, state: Record, inputs: Record) -> Record:
        return self._run(resource, inputs.get("update", inputs.get("create")), inputs)

    def delete(self, resource: Resource, state: Record) -> None:
        self._run(resource, state.get("delete"), state)

    def _run(self, resource: Resource, command: str | None, inputs: Record) -> Record:
        if command is None:
            failure, stdout, stderr = "", "", ""
        elif not self.home.has_nodes and _OF_HETZNERS_API.isdisjoint(inputs.get("environment", {})):
            failure, stdout, stderr = _pretend(self.home, resource, command, inputs)
        else:
            run = _run_remotely if resource.type == "command:remote:Command" else _run_locally
            failure, stdout, stderr = run(command, inputs)
        logged = {"stdout": stdout, "stderr": stderr, "none": ""}.get(inputs.get("logging", ""), stdout + stderr)
        for line in logged.splitlines():
            self.show_status(resource, line)
        if failure:
            raise Refused(f"{failure}: running {json.dumps(command)}:\n{stdout}{stderr}")
        return {**inputs, "stdout": stdout.removesuffix("\n"), "stderr": stderr.removesuffix("\n")}
