"""The refusals that need more than the stack file and the record: talosctl, the parent, or the live cluster."""

import shutil
from collections.abc import Callable, Iterator

from ...config import Problem
from ...config.errors import refuse
from ...config.nodes import has_public_address
from ...engine.private import run_now
from ...engine.site import Request
from ...history.describe import names
from ...history.edit import Edit
from ...kubeadm import certificates
from ...live.keys import SETTINGS, Key, Phase, Progress
from ...live.membership.actions import known
from ...live.membership.api import Api
from ..guards.of_edit import Guard
from ..joining.parent import Parent
from . import admission, keys, mistakes, plan, talosctl
from .machine_config import MachineConfig

_OLDEST_TALOSCTL = 12


def _invalid_configs(edit: Edit) -> Iterator[Problem]:
    """Has talosctl read each config. Its keys are made up, as a first preview has none."""
    authority = certificates.authority("example")
    for one in plan.nodes_of(edit):
        config = MachineConfig(
            one,
            edit.config.kubernetes,
            "https://example.com:6443",
            authority.certificate,
            keys.authority(authority),
            {},
        )
        if not (answer := run_now(talosctl.validate(config.text()))).succeeded:
            yield Problem(one.node.path, f"talosctl refuses its config: {talosctl.words_of(answer)}")


def problems_before_all(edit: Edit) -> Iterator[Problem]:
    """It comes before an adoption looks at the hosts, which it does over SSH."""
    nodes = plan.nodes_of(edit)
    if nodes and edit.config.adopt and not edit.last.is_adopted:
        found = f"{nodes[0].name} runs Talos, so it can't be adopted"
        yield Problem(nodes[0].node.path, f"{found}. Adopt the cluster without it, and add it in a later run")
    elif not nodes and not plan.leaving(edit):
        return
    elif not shutil.which("talosctl"):
        yield Problem("talosctl", f"is not on PATH, and Talos nodes need it. {talosctl.INSTALL_IT}")
    elif (run_now(talosctl.own_minor()) or 0) < _OLDEST_TALOSCTL:
        yield Problem("talosctl", f"is older than 1.{_OLDEST_TALOSCTL}, or doesn't run. {talosctl.INSTALL_IT}")
    elif not any(plan.refusals(edit)):  # those say it better
        yield from _invalid_configs(edit)


def refuse_beside_parent(request: Request) -> None:
    if not (parent := request.parts.find(Parent)) or not (nodes := plan.nodes_of(request.edit)):
        return
    reasons = {
        "several sites": parent.links and parent.links["plan"]["hub_site"],
        "hosts with public addresses": parent.peers and parent.peers["hasPublicHosts"],
        "a cloud's private network": parent.is_private,
    }
    for reason in (reason for reason, holds in reasons.items() if holds):
        refuse(mistakes.no_tunnels(one.node, f"{parent.stack} has {reason}") for one in nodes)
    if parent.progress.get(Key.CA, Progress()).phase is not Phase.DROP:
        found = f"can't have a Talos node while {parent.stack} replaces its CAs"
        refuse(Problem(one.node.path, f"{found}. Finish that first") for one in nodes)


def _against(path: str, refusal: Callable[[list[str]], str]) -> Guard:
    async def refusals(api: Api) -> list[str]:
        nodes = [entry["node"] for entry in known(await admission.entries(api))]
        if not nodes:
            return []
        stale = f"kubectl delete configmap -n kube-system keelyard-talos-{nodes[0]}"
        return [f"{refusal(nodes)}. If no stack has it any more, as after a restore, run `{stale}`"]

    return Guard(path, "whether another stack has Talos nodes", refusals, "Make this edit once the API answers")


def guards_of(edit: Edit) -> Iterator[Guard]:
    """Refuses what would cut off the Talos nodes of other stacks. Only the cluster knows of those."""
    config, last = edit.config, edit.last
    was_shared = config.allow_join or "allowJoin" in last.settings
    if not was_shared or not last.settled:
        return
    if plan.rotates_authority(edit) and edit.rotations[Key.CA].reached.phase is Phase.DROP:  # it has yet to begin
        yield _against(SETTINGS[Key.CA], plan.no_rotation)
    had_public_hosts = any(has_public_address(node) for node in edit.nodes if node.name in last.settled_nodes)
    may_have_talos = config.founding_site != config.cloud_site and not last.settled.links and not had_public_hosts
    if may_have_talos and (why := mistakes.needs_tunnels(config, edit.nodes)):
        remedy = "Take them out of their stack file first"
        yield _against("pools", lambda nodes: f"{why}, and Talos nodes get no tunnels: {names(nodes)}. {remedy}")
