"""Brings each member to the CAs, the service-account key and the encryption key of one phase."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pulumi import Output

from ...config.addresses import is_address
from ...engine.private import value_of, without_dependencies
from ...engine.site import Machine
from ...engine.step import Call, Script, Step
from ...history.due import wanted_in
from ...kubeadm import certificates, settings
from ...kubeadm.identity import Identity
from ...kubeadm.inspection import RESTART_LIBRARIES
from ...kubeadm.run import Run
from ...live.keys import Key, Phase, Progress
from ...live.membership import steps
from ...live.membership.actions import known_or
from ...live.membership.api import Api
from ...live.membership.observe import columns
from ...ssh.client import Say
from ...ssh.script import files_in
from . import plan
from .phases import Reached

_own = files_in("features/rotation/scripts")
_KUBELET_LIFE = dt.timedelta(days=365)  # as when the cluster signs it. The kubelet renews it from then on


def _keys_of(run: Run, machine: Machine) -> list[Key]:
    """Returns those that the machine has, and that the cluster has ever been asked to replace."""
    keys = [Key.CA, Key.ENCRYPTION] if machine.node.is_control_plane else [Key.CA]
    return [key for key in keys if key in run.shared.progress or run.edit.rotations[key].generation]


def step_name(phase: Phase) -> str:
    return f"keys-{phase}"


def step_names(run: Run, phase: Phase) -> dict[str, str]:
    return {f"{machine.name}-{step_name(phase)}": machine.name for machine in run.machines}


def _on_control_planes(run: Run, phase: Phase) -> dict[str, str]:
    return {f"{machine.name}-{step_name(phase)}": machine.name for machine in run.control_planes}


async def _addresses(api: Api, node: str) -> list[str]:
    """An adopted node may have more than the file names. Without an API, the file's must do."""
    fields = ["metadata.name", "status.addresses[*].address"]
    rows = known_or(await columns(api, fields, "nodes", "--field-selector", f"metadata.name={node}"), [])
    return [address for name, listed in rows if name == node for address in listed.split() if is_address(address)]


def new_files(identity: Identity, node: str, addresses: list[str], *, is_control_plane: bool) -> dict[str, Any]:
    """Returns the data of replace-keys.sh.

    In the phase `switch`, servers show their CA as the old one has signed it. So pods and kubeconfigs that know only
    the old CA keep working until it is dropped.
    """
    progress, signer = identity.progress(Key.CA), identity.pair("ca")
    cross_signed = identity.generation(Key.CA, progress.newest)["crossSigned"] if progress.phase is Phase.SWITCH else ""
    serving = certificates.server(signer, node, *addresses)
    client = certificates.client(signer, f"system:node:{node}", "system:nodes", _KUBELET_LIFE)
    files = identity.node_files(serving._replace(certificate=serving.certificate + cross_signed), is_control_plane)
    return {
        "SECRET_FILES": settings.flattened(files),
        "KUBELET_CLIENT": client.certificate + client.key,
        "KUBELET_SERVER": serving.certificate + cross_signed + serving.key,
        "CROSS_SIGNED": cross_signed,
        "SIGNING_CERTIFICATE": settings.SIGNING_CERTIFICATE if progress else "ca.crt",
    }


async def _bring(run: Run, machine: Machine, wanted: Mapping[Key, Progress], step: str, say: Say) -> None:
    identity = (await value_of(run.identity)).at(wanted)
    is_control_plane = machine.node.is_control_plane
    data = {
        **run.membership(machine),
        "OPERATOR": "",
        "AUTHORITIES": identity.trusted("ca"),
        "ENCRYPTION": identity.encryption() if is_control_plane else "",
        "ENCRYPTION_FILE": settings.ENCRYPTION_FILE,
    }
    unchanged = {} if Key.CA in wanted else {"AUTHORITIES": ""}
    compare = Script("compare-keys", [*RESTART_LIBRARIES, *_own("compare-keys")], data | unchanged)
    while (found := (await compare.run(machine.login, say)).split()) != ["nothing"]:
        cluster = await run.applier(step, say, machine)
        if found == ["all"] or found == ["api"]:  # not after a try that was cut short, which may be why there is no API
            await steps.make_way(cluster, machine.name, drain=False)
        addresses = [await value_of(machine.address), *await _addresses(cluster.api, machine.name)]
        files = new_files(identity, machine.name, addresses, is_control_plane=is_control_plane)
        if found[-1] == "api":
            files["SECRET_FILES"] = [settings.ENCRYPTION_FILE, identity.encryption()]
        replace = Script(step, [*RESTART_LIBRARIES, *_own("replace-keys")], data | files, seconds=1200)
        await replace.given(RESTARTS=found[-1]).run(machine.login, say, patience=0)
        if found[0] != "again":  # or that try may have been for another phase
            return


def _words(marks: Mapping[Key, Progress]) -> str:
    return "".join(f" {key}={mark}" for key, mark in marks.items())


def announce_in_joined_stack(run: Run) -> None:
    """Its plan can't say this, as it knows nothing of the parent."""

    def is_behind(machine: Machine) -> bool:
        words = _words({key: run.shared.progress[key] for key in _keys_of(run, machine)})
        return not wanted_in(run.saved.stashed(f"{machine.name}-{step_name(Phase.TRUST)}") or "").endswith(words)

    members = (machine for machine in run.machines if run.config.join and machine.name in run.last.nodes)
    if behind := [machine.name for machine in members if is_behind(machine)]:
        run.say(plan.restarts(behind))


@dataclass(frozen=True)
class Keys:
    """Is the function of a line. A joined stack takes its nodes to where its parent is, so it has only the first."""

    phase: Phase

    @property
    def __name__(self) -> str:
        return step_name(self.phase)

    def __call__(self, run: Run, machine: Machine) -> Step | None:
        if not (keys := _keys_of(run, machine)) or (run.config.join and self.phase is not Phase.TRUST):
            return None
        if run.config.join:
            marks = wanted = {key: run.shared.progress[key] for key in keys}
        else:
            marks = {key: run.edit.rotations[key].mark(self.phase) for key in keys}
            wanted = {key: run.edit.rotations[key].wanted(self.phase) for key in keys}

        async def work(say: Say) -> None:
            if machine.name in run.last.nodes:  # a new one joins with the keys of the run's end
                await _bring(run, machine, wanted, self.__name__, say)

        inputs = without_dependencies(Output.concat(machine.id, _words(marks)))
        return Step(self.__name__, Call(work, inputs), is_verified=True)


TRUST, SWITCH, DROP = map(Keys, Phase)
REACHED = {
    phase: [Reached(Key.CA, phase, step_names), Reached(Key.ENCRYPTION, phase, _on_control_planes)] for phase in Phase
}
