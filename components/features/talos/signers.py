"""Keeps the signer on every control plane for as long as any stack has a Talos node.

A stack with such nodes installs it wherever it can log in. Any other learns of them from the cluster's entries.
"""

import json
from functools import partial
from typing import NamedTuple

from pulumi import Input

from ...engine.behind import Behind
from ...engine.login import Login
from ...engine.private import value_of
from ...engine.site import Machine
from ...engine.step import Call, IfDown, Relay, Script, Step
from ...kubeadm.identity import Identity
from ...kubeadm.join import BeforeJoin
from ...kubeadm.run import Run, once_in_a_run, scripts
from ...live.membership.api import is_silent
from ...live.membership.picture import Unknown
from ...poll import now
from ...ssh import script
from ...ssh.client import Say
from ...ssh.shell import Shell
from ..guards.of_edit import ask
from . import admission, keys
from .steps import nodes, own_scripts

_STEP = "talos-signer"
_SECONDS_TO_LOOK = 5


class ControlPlane(NamedTuple):
    login: Login
    id: Input[str]
    is_prepared: bool = False  # the parent doesn't tell. The script then finds no apt

    @property
    def name(self) -> str:
        return self.login.alias


def _of(machine: Machine) -> ControlPlane:
    return ControlPlane(machine.login, machine.id, machine.node.pool.prepared)


@once_in_a_run
def control_planes(run: Run) -> list[ControlPlane]:
    """Returns those that get the signer from this stack."""
    own = [_of(machine) for machine in run.control_planes]
    if nodes(run):
        parents = run.shared.control_logins if run.config.join else ()
        return [*(ControlPlane(login, login.fingerprint()) for login in parents), *own]
    if not (run.config.join and own and run.last.started):
        return []
    # No other stack can log in to a joined stack's control planes.
    if isinstance(entries := ask(run.last.access, admission.entries), Unknown):
        return [one for one in own if f"{one.name}-{_STEP}" in run.last.resources]
    return own if any(entry["stack"] != run.config.name for entry in entries) else []


def _script(run: Run, on: ControlPlane) -> Script:
    data = {
        "NODE": on.name,
        "PREPARED": on.is_prepared,
        "ENDPOINT_HOST": run.endpoint.host,
        "PROGRAM": script.source("features/talos/scripts/signer.py"),
    }
    files = [*script.shared("apt", "units"), *own_scripts("install-signer")]
    authority = run.identity.apply(lambda identity: identity.pair("ca").certificate)
    return Script(_STEP, files, data, [on.id, authority, run.endpoint.url], seconds=900)


async def _install(run: Run, on: ControlPlane, say: Say) -> None:
    identity: Identity = await value_of(run.identity)
    settings = {
        "endpoint": f"{run.endpoint.host}:{run.endpoint.port}",
        "clusterCertificate": identity.pair("ca").certificate,
        **keys.authority(identity.pair("ca"))._asdict(),
    }
    secrets = {"SETTINGS": json.dumps(settings), "CREDENTIAL": "".join(identity.client(admission.SIGNER))}
    await _script(run, on).given(**secrets).run(on.login, say)


def install(run: Run, on: ControlPlane) -> Step:
    """One that is down is skipped: a node needs only one signer to answer."""

    async def has_no_ssh() -> bool:
        return await is_silent(Shell("look", patience=0), await on.login.host_to_dial(), now() + _SECONDS_TO_LOOK)

    if on.name not in run.edit.node_records:
        run.parts[Behind].look_with(on.name, has_no_ssh)
    return Step(_STEP, Call(partial(_install, run, on), _script(run, on).fingerprint()), IfDown.SKIP)


def remove_when_unused(run: Run, on: ControlPlane) -> Step:
    """It acts when it is deleted, which is after this stack's entries are."""
    data: dict[str, Input[str]] = {"NODE": on.name, "ENDPOINT": run.endpoint.url, "OPERATOR": run.operator}
    files = [*script.shared("units"), *scripts("lib/api"), *own_scripts("remove-signer")]
    advice = "If it comes back, it still runs keelyard-talos-signer.service, which signs nothing without a Talos node."
    relay = Relay([on.login], Script("talos-signer-removal", files, data), patience=10, advice=advice, on_delete=True)
    return Step("talos-signer-removal", relay)


def cover_new_control_planes(run: Run) -> None:
    """Has a control plane that joins get the signer if another stack has a Talos node. Only then is that asked."""

    async def install_if_needed(machine: Machine, say: Say) -> None:
        if await admission.entries_in_a_step((await run.applier(_STEP, say)).api):
            await _install(run, _of(machine), say)

    may_have_others = run.config.join or (run.config.allow_join and run.last.started)
    if may_have_others and not control_planes(run):
        run.parts.add(BeforeJoin(install_if_needed))
