"""Looks at Proxmox before anything is made: the templates, the nodes, and who holds the VM ids."""

from collections.abc import Container, Iterator, Sequence
from typing import Any

import pulumi

from ..config import ConfigError, Node, Problem
from ..config.errors import refuse
from ..config.proxmox import Proxmox
from .api import Api, Unreachable
from .template import Template

_HOW_TO = "docs/proxmox.md shows how to make one; or give a cloud image's URL as proxmox.image"


def template_id(settings: Proxmox, node: Node) -> int | None:
    return node.pool.template or settings.template


def host_of(settings: Proxmox, node: Node) -> str:
    hosts = node.pool.proxmox_nodes or (settings.node,)
    return hosts[(int(node.key) - 1) % len(hosts)]


def survey(api: Api, settings: Proxmox, nodes: Sequence[Node], mark: str, known: Container[str]) -> dict[int, Template]:
    """`mark` tells this stack's VMs from all others. A template matters only while a VM is yet to be made from it."""
    try:
        listed = {int(vm["vmid"]): vm for vm in api.get("cluster/resources", type="vm")}
        templates = {
            vm_id: Template.read(vm["node"], api.get(f"nodes/{vm['node']}/qemu/{vm_id}/config"))
            for vm_id, vm in listed.items()
            if vm.get("template") and vm["type"] == "qemu" and vm_id in {template_id(settings, node) for node in nodes}
        }
        new = [node for node in nodes if not _is_ours(api, listed.get(node.vm_id or 0), mark)]
        hosts = sorted(host["node"] for host in api.get("nodes")) if new else []
        refuse(problem for node in new for problem in _problems(api, settings, node, listed, templates, hosts))
    except Unreachable as why:
        if not pulumi.runtime.is_dry_run() and any(node.name not in known for node in nodes):
            raise ConfigError([Problem("proxmox.endpoint", f"{why}. Check the address, and try again")]) from None
        pulumi.log.warn(f"{why}, so the template and the VM ids are not checked.")
        return {}
    return templates


def _is_ours(api: Api, vm: dict[str, Any] | None, mark: str) -> bool:
    """A clone has its description from the start, and its tags only once it is set up."""
    if not vm or vm["type"] != "qemu":
        return False
    if mark in vm.get("tags", "").split(";"):
        return True
    return mark in api.get(f"nodes/{vm['node']}/qemu/{vm['vmid']}/config").get("description", "")


def _problems(
    api: Api, settings: Proxmox, node: Node, listed: dict[int, Any], templates: dict[int, Template], hosts: list[str]
) -> Iterator[Problem]:
    assert node.vm_id
    if node.vm_id in listed or not api.is_free(node.vm_id):
        holder = listed.get(node.vm_id, {}).get("name", "a guest that the token can't see")
        found = f"{node.name} needs the id {node.vm_id}, but that belongs to {holder}, which is not this stack's"
        yield Problem(f"{node.path}.firstVmId", f"{found}. Choose a free range")
    if (host := host_of(settings, node)) not in hosts:
        path = f"{node.path}.proxmoxNodes" if node.pool.proxmox_nodes else "proxmox.node"
        yield Problem(path, f"there is no Proxmox node {host}. Use one of {', '.join(hosts)}")
    if not (wanted := template_id(settings, node)):
        return
    path = f"{node.path}.template" if node.pool.template else "proxmox.template"
    if not (template := templates.get(wanted)):
        found = f"{wanted} is not a template of a VM" if wanted in listed else f"the token sees no template {wanted}"
        yield Problem(path, f"{found}. {_HOW_TO}")
        return
    if not template.cloud_init:
        remedy = f"If its system has cloud-init, run `qm set {wanted} --ide2 {template.datastore}:cloudinit`"
        yield Problem(path, f"{wanted} has no cloud-init drive. {remedy}. If not, {_HOW_TO}")
    if not template.interface:
        yield Problem(path, f"{wanted} has no disk. {_HOW_TO}")
    if node.pool.disk and node.pool.disk < template.gibibytes * 1024:
        yield Problem(
            f"{node.path}.disk", f"is smaller than the template's {template.gibibytes}GiB. Give at least that"
        )
    if not node.address and not template.has_agent:
        remedy = f"Give one, or install qemu-guest-agent in the template and run `qm set {wanted} --agent 1`"
        yield Problem(
            f"{node.path}.firstAddress", f"is missing, and DHCP needs the guest agent, which {wanted} lacks. {remedy}"
        )
