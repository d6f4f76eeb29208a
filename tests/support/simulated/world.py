"""The machines and the cluster of a simulated stack. It notes what befalls them, and fails when it is told to."""

import asyncio
import re
from contextlib import contextmanager
from contextvars import ContextVar
from zlib import crc32

from components.failure import Failure
from components.history.due import wanted_in
from components.ssh.client import REFUSED, NoSession
from components.ssh.keys import public_half
from tools.sandbox.recorder import machines, sshd
from tools.sandbox.recorder.model import Model

from .engine import Stopped
from .sites import DISK, MACHINE

_step = ContextVar("step", default=None)
_RESTARTS_FOR = ("VERSION", "KUBELET_SETTINGS", "ETCD_DIGEST", "CONTROL_PLANE_DIGEST", "NAMES_DIGEST", "FILES")


class _Memory:
    """Stands for a sandbox's folder."""

    def __init__(self):
        self.files = {"recorded": {"machines": {}}}

    def read(self, name):
        return self.files.get(name, {})

    @contextmanager
    def edit(self, name):
        yield self.files.setdefault(name, {})


class World:
    def __init__(self):
        self.home = _Memory()
        self.began = {}  # by step, the inputs that it last reached a machine with
        self.disks = {}  # by node, the names of the disks that would go with its machine
        self.held = []  # the machines that have left the file, and that the last run kept
        self._applied, self._sent = {}, {}
        self.events, self.fault, self.engine = [], None, None

    @property
    def model(self):
        return Model(next(iter(self.home.read("recorded").get("clusters", {}).values()), {}))

    def is_off(self, name):
        return machines.is_off(self.home, name)

    def start(self, name):
        self.events.append(("started", name))
        machines.switch(self.home, name, off=False)

    def begin(self, name, resource, *, is_step):
        _step.set((name, resource.outputs.get("input", resource.outputs.get("stdin")) if is_step else None))

    def has_effect(self):
        name, inputs = _step.get() or ("", None)
        if isinstance(inputs, str) and wanted_in(inputs):  # or it was put off before it has ever run
            self.began[name] = wanted_in(inputs)

    def attach(self, node, disks):
        self.disks[node] = {*self.disks.get(node, ()), *disks}

    def make(self, name, resource):
        if name.endswith("-pin-host-key"):
            resource.outputs["stdout"] = f"ssh-ed25519 AAAA\n192.168.7.{crc32(name.encode()) % 250 + 1}"

    def delete(self, name, resource):
        is_machine = resource.kind == MACHINE or name.endswith("-release")
        if not is_machine and resource.kind != DISK:
            return
        if self._fault_at(f"delete {name}"):
            raise Stopped("injected failure")
        name = name.removesuffix("-release")
        was_member = self.home.read("recorded")["machines"].get(name, {}).get("has_tried")
        self.events += [("deleted disk", f"{name}-{disk}") for disk in self.disks.pop(name, ()) if was_member]
        if is_machine:
            self.events.append(("deleted", name))
            machines.delete(self.home, name)
            self._applied.pop(name, None)
            self.began = {step: inputs for step, inputs in self.began.items() if not step.startswith(f"{name}-")}
        elif not resource.outputs["isRetained"]:
            self.events.append(("deleted volume", name))

    async def ssh(self, host, command, stdin, say, *, shared):
        """Takes the place of `run_as_root`."""
        await asyncio.sleep(0.01)
        await self.engine.unless_ended()
        if self.is_off(host.alias):
            await asyncio.sleep(5)
            return NoSession(f"{host.alias}: SSH did not answer.", was_cut=False, is_refused=False)
        if host.only_key and sshd.refusal(self.home, host.alias, [public_half(host.only_key)], host.known_hosts):
            return NoSession(f"{host.alias}: {REFUSED}.", was_cut=False, is_refused=True)
        if (said := machines.run_program(self.home, host.alias, command)) is not None:
            return said
        if re.search(r"cat >/run/", command):
            self._sent[_step.get()[0]] = stdin
            return ""
        return await self._run(stdin)

    async def run_command(self, name):
        await asyncio.sleep(0.01)
        await self.engine.unless_ended()
        await self._run(self._sent.pop(name))

    def _fault_at(self, label):
        """`fault` is a pattern, how many matching calls to let pass, and what then happens."""
        if not self.fault or not re.search(self.fault[0], label):
            return None
        pattern, passes, kind = self.fault
        self.fault = (pattern, passes - 1, kind) if passes else None
        return None if passes else kind

    async def _run(self, script):
        data = machines.data_of(script)
        step = _step.get()
        fault = step and self._fault_at(" ".join([step[0], data.get("STEP", ""), *data.get("WORDS", ())[:2]]))
        if fault == "before":
            raise Failure("injected failure")
        if data.get("STEP") != "look":
            self.has_effect()
        self._note(data)
        sshd.follow(self.home, data.get("NODE"), data)
        said = machines.run(self.home, script)
        if data.get("STEP") == "power-off":
            machines.switch(self.home, data["NODE"], off=True)
        if fault == "kill":
            self.engine.stop(Stopped("injected kill"))
            await self.engine.unless_ended()
        if fault == "after":
            raise Failure("injected failure, after the effect")
        return said

    def _note(self, data):
        node, step, words = data.get("NODE"), data.get("STEP"), data.get("WORDS", ())
        settings = [data.get(name) for name in _RESTARTS_FOR]
        is_member = self.home.read("recorded")["machines"].get(node, {}).get("is_member")
        if words[:1] == ["drain"]:
            self.events.append(("drained", words[1]))
        elif words[:2] == ["delete", "node"]:
            self.events.append(("deleted node", words[2]))
        elif step == "power-off":
            self.events.append(("stopped", node))
        elif (step in ("reboot", "restore") and node) or "RESTARTS" in data:
            self.events.append(("restored" if step == "restore" else "restarted", node))
        elif step == "upgrade-node" and is_member and self._applied.get(node) != settings:
            self.events.append(("restarted", node))
        if step in ("upgrade-node", "restore") or (step in ("init", "join") and not is_member):
            self._applied[node] = settings
