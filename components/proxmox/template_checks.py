"""Whether a template can give a node that works, and that can be deleted again."""

from collections.abc import Iterator

from ..config import Node, Problem
from . import placement
from .inventory import Inventory
from .settings import Proxmox
from .template import Template

HOW_TO = "docs/proxmox.md shows how to make one; or give a cloud image's URL as proxmox.image"


def _obstacles(inventory: Inventory, settings: Proxmox, node: Node, template: Template) -> Iterator[str]:
    qm_set = f"qm set {placement.template_id(settings, node)}"
    if not template.cloud_init:
        remedy = f"If its system has cloud-init, run `{qm_set} --ide2 {template.datastore}:cloudinit`"
        yield f"has no cloud-init drive. {remedy}. If not, {HOW_TO}"
    if not template.interface:
        yield f"has no disk. {HOW_TO}"
    replaced = {"user": "login user and key"} | ({"network": "fixed address"} if node.address else {})
    for part in sorted(replaced.keys() & template.snippets.keys()):
        remedy = f"Run `{qm_set} --delete cicustom`, or keep only a `vendor=` snippet"
        yield f"has a `{part}=` snippet in cicustom, which replaces a node's {replaced[part]}. {remedy}"
    # The provider deletes a clone's cloud-init drive and hook script (qemu-server: API2/Qemu.pm, update_vm_api).
    if template.config.get("protection"):
        yield f"is protected, so its clones could be neither set up nor deleted. Run `{qm_set} --protection 0`"
    if template.config.get("hookscript"):
        yield f"has a hook script, which no token may take off a clone. Run `{qm_set} --delete hookscript`"
    for drive in (drive for drive, volume in template.cd_drives.items() if volume == "cdrom"):
        if template.node != placement.host_of(settings, node) or inventory.lacks("Sys.Console", "/"):
            yield f"uses its host's own CD drive, which stops the clone. Run `{qm_set} --{drive} none,media=cdrom`"


def problems(inventory: Inventory, settings: Proxmox, node: Node, template: Template) -> Iterator[Problem]:
    number = placement.template_id(settings, node)
    for obstacle in _obstacles(inventory, settings, node, template):
        yield Problem(placement.path(node, "template", "proxmox.template"), f"{number} {obstacle}")
    if node.pool.disk and node.pool.disk < template.gibibytes * 1024:
        found = f"is smaller than the template's {template.gibibytes}GiB"
        yield Problem(f"{node.path}.disk", f"{found}. Give at least that")
    if not node.address and not template.has_agent:
        remedy = f"Give one, or install qemu-guest-agent in the template and run `qm set {number} --agent 1`"
        found = f"is missing, and DHCP needs the guest agent, which {number} lacks"
        yield Problem(f"{node.path}.firstAddress", f"{found}. {remedy}")


def _spelled(bridge: str, vlan: object) -> str:
    return f"{bridge} with {f'VLAN {vlan}' if vlan else 'no VLAN'}"


def warnings(settings: Proxmox, node: Node, template: Template) -> Iterator[str]:
    """How its clones will differ from it."""
    subject = f"Template {placement.template_id(settings, node)}"
    wanted = _spelled(*placement.network(settings, node))
    if "bridge" in template.card and (has := _spelled(template.card["bridge"], template.card.get("tag"))) != wanted:
        remedy = "If that is wrong, set `bridge` and `vlan` in proxmox.network or in the pool."
        yield f"{subject} is on {has}, but the new VMs of {node.path} will be on {wanted}. {remedy}"
    if len(template.cards) > 1:
        yield f"{subject} has {len(template.cards)} network cards. Its clones get one, on {wanted}."
    if controller := template.clones_controller:
        yield f"{subject} has an LSI controller, for which cloud kernels have no driver. Its clones get {controller}."
    if (drive := template.clones_cloud_init) != template.cloud_init:
        found = f"{subject} has its cloud-init drive on {template.cloud_init}, where its system may not find it"
        yield f"{found}. Its clones get it on {drive}."
