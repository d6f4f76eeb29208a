"""Where the program meets health/: what it keeps for those who look, the preview's look, and `verify`."""

import asyncio
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace

from pulumi import Input, Output, Resource, ResourceOptions, Stash, log

from ..config import StackConfig
from ..config.kubernetes import CRI_SOCKETS
from ..digest import digest
from ..health import findings, survey
from ..health.access import STASH, Access, Applied
from ..health.finding import ADDONS, INGRESS
from ..health.verify import verify as look_after_run
from ..machine import Site
from ..ssh import hooks
from ..ssh.client import Say
from ..ssh.login import as_kept, with_jumps
from ..state.private import value_of, without_dependencies
from . import copies
from .api import Shell
from .context import Context


def enforces_policies(config: StackConfig) -> bool:
    """Or leaves that to the user's own network, or to the stack that it has joined."""
    return config.kubernetes.network_policy or config.kubernetes.cni == "none" or bool(config.join)


def _links(site: Site) -> dict[str, object]:
    links = {m.name: [m.site, m.address] for m in site.machines if m.name in site.linked}
    return {"links": links, "hubs": [hub.login.alias for hub in site.hubs]}


def keep_access(
    name: str, context: Context, site: Site, kubeconfig: Input[str], users: Mapping[str, Output[str]], parent: Resource
) -> Output[str]:
    """It is saved as soon as the machines exist, so it serves after a failed run too."""
    config = context.config
    parents = context.control_logins if config.join else ()
    hops = with_jumps([*(machine.login for machine in site.machines), *site.others, *parents])
    front = site.front.address if site.front else str(config.ingress.virtual_ip or "")
    record = {
        "name": config.name,
        "version": str(context.kubernetes.version),
        "runtime": context.kubernetes.runtime,
        "cri_socket": CRI_SOCKETS[context.kubernetes.runtime],
        "url": context.endpoint.url,
        "operator": context.operator,
        "kubeconfig": kubeconfig,
        "keys": Output.all(*(hop.private_key for hop in hops)).apply(lambda keys: sorted(set(keys))),
        "logins": {hop.alias: as_kept(hop) for hop in hops},
        "control_planes": [machine.name for machine in context.control_planes],
        "workers": [machine.name for machine in context.workers],
        "holders": [machine.name for machine in copies.holders(context)],
        "others": [login.alias for login in site.others],
        "parents": [login.alias for login in parents],
        "dns_address": str(context.kubernetes.service_cidr[10]),  # as kubeadm chooses it
        "ingress_address": front if any(machine.node.serves_ingress for machine in site.machines) else "",
        "backup_seconds": config.backup.every * config.backup.enabled,
        "dns_domain": context.kubernetes.dns_domain,
        "cni": config.kubernetes.cni,
        "enforces_policies": enforces_policies(config),
        "ingress_controller": "" if config.join else config.ingress.controller,
        "users": dict(users),
        **(_links(site) if site.linked else {}),
        **({"reboot_window": context.reboot_window} if context.reboot_window else {}),
    }
    text: Output[str] = Output.secret(Output.from_input(record).apply(lambda known: json.dumps(known, sort_keys=True)))
    Stash(name + STASH, input=text, opts=ResourceOptions(parent=parent))
    return text


def warn_of_what_is_broken(config: StackConfig, access: Access, objects: Sequence[Applied]) -> None:
    """For a preview. It looks from a thread, as Pulumi's event loop stands still while a program declares."""
    edited = replace(access, objects=objects, enforces_policies=enforces_policies(config))
    look = survey.of_everything(edited, survey.PREVIEW_SECONDS)
    seen = asyncio.get_running_loop().run_in_executor(None, asyncio.run, look)

    async def warn(_: object) -> None:
        for line in findings.in_brief(access, await seen):
            log.warn(line)

    _: Output[None] = Output.from_input(access.name).apply(warn)  # Pulumi waits for it


def verify(
    context: Context,
    access: Output[str],
    marks: Mapping[str, Sequence[Input[str]]],
    addons: str,
    front: str,
    *after: Resource,
) -> Stash:
    """`marks` has, for each node, those of its steps. A node has changed if one is new since the last `verify`.

    `addons` and `front` are any texts that change when the add-ons, or the balancer before ingress, do.
    """
    name, began = f"{context.config.name}-verify", context.history.began

    def shortened(known: Mapping[str, Sequence[object]]) -> str:
        serving = [known[machine.name] for machine in context.machines if machine.node.serves_ingress]
        known = {**known, INGRESS: [[addons, front, serving]]}
        return json.dumps({key: " ".join(digest(mark)[:6] for mark in known[key] if mark) for key in sorted(known)})

    nodes = [[machine.node.pool.labels, [*map(str, machine.node.taints)]] for machine in context.machines]
    rest = [access, digest([nodes, context.history.rebuilds.values])]
    mark = without_dependencies(Output.from_input({**marks, ADDONS: [addons], "rest": rest}).apply(shortened))

    async def work(say: Say) -> None:
        saved = context.history.state.mark(name) or ""  # it was once a plain digest
        now, before = json.loads(await value_of(mark)), json.loads(saved if saved.startswith("{") else "{}")
        changed = [subject for subject in now if {*now[subject].split()} - {*before.get(subject, "").split()}]
        cluster = Access.read(await value_of(access))
        for finding in await look_after_run(cluster, cluster.api(Shell("verify", say)), changed, began):
            log.warn(str(finding))

    return hooks.task(name, mark, work, context.parent, after)
