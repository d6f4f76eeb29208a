"""Checks how a clone gets to another Proxmox node (terraform-provider-proxmox: vm.go, vmCreateClone).

If all that the template uses is shared, the provider clones straight to the node, and Proxmox wants a shared datastore
for that. If not, it clones beside the template and migrates. Afterwards it moves the root disk to where it belongs.
"""

from collections.abc import Iterator

from ..config import Problem
from .datacenter import Datacenter, Datastore
from .spec import VmSpec
from .template import Template, datastore_of


def _inserted(template: Template) -> dict[str, str]:
    return {drive: volume for drive, volume in template.cd_drives.items() if ":" in volume}


def _all_shared(template: Template, source: dict[str, Datastore]) -> bool | None:
    used = {datastore_of(volume) for volume in (*template.volumes.values(), *_inserted(template).values())}
    if any(name in source and not source[name].shared for name in used):
        return False
    return True if used <= source.keys() else None


def starts_beside_template(datacenter: Datacenter, spec: VmSpec) -> bool:
    """Says whether the clone must be written beside the template's disks, as its own datastore would be refused."""
    template = spec.template
    if not template.node or template.node == spec.host or (source := datacenter.datastores(template.node)) is None:
        return False
    return spec.datastore not in source or bool(_all_shared(template, source) and not source[spec.datastore].shared)


def problems(datacenter: Datacenter, spec: VmSpec) -> Iterator[Problem]:
    template, number, host, wanted = spec.template, spec.template_id, spec.host, spec.datastore
    if not template.node or template.node == host:
        return
    source, target = datacenter.datastores(template.node), datacenter.datastores(host)
    if source is None or target is None:
        return
    if wanted in target and starts_beside_template(datacenter, spec):
        on_the_way = {datastore_of(volume) for volume in template.volumes.values()} & source.keys()
        for name in sorted(on_the_way - target.keys()):
            found = f"a clone of {number} reaches {wanted} on {host} only by way of {name}, which {host} lacks"
            yield Problem(spec.template_path, f"{found}. Use a datastore that both nodes have, or a template on {host}")
    if _all_shared(template, source) is not False:
        return
    for drive, volume in _inserted(template).items():
        if not ((store := target.get(datastore_of(volume))) and store.shared):
            found = f"{number} has {volume} in its CD drive, so a clone can't be migrated to {host}"
            yield Problem(spec.template_path, f"{found}. Run `qm set {number} --{drive} none,media=cdrom`")
    if datacenter.lacks("VM.Migrate", f"/vms/{spec.node.vm_id}"):
        found = f"lacks VM.Migrate, and a clone of {number} must be migrated from {template.node} to {host}"
        yield Problem("proxmox.apiToken", f"{found}. Add that privilege to its role")
