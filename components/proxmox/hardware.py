"""A VM's arguments."""

import hashlib
import math
import uuid
from typing import Any

import pulumi_proxmoxve as proxmox
from pulumi import Input

from ..config import Node
from ..config.proxmox import Proxmox
from .survey import template_id
from .template import Template

# Editing any of these would reboot or rebuild the VM, and a refresh finds phantom changes in some.
KEPT_AS_MADE = """
    agent bootOrders cdrom clone cpu description disks initialization memory networkDevices nodeName operatingSystem
    scsiHardware serialDevices smbios started vmId
"""


def mac_address(node: Node) -> str:
    """The same for a rebuilt VM, so that a DHCP reservation holds."""
    return ":".join(
        ["02", *(f"{byte:02X}" for byte in hashlib.sha256(f"{node.name}/{node.vm_id}".encode()).digest()[:5])]
    )


def size(node: Node, template: Template) -> tuple[int, int, int]:
    """Cores, MiB of memory and GiB of disk."""
    disk = math.ceil(node.pool.disk / 1024) if node.pool.disk else max(32, template.gibibytes)
    return node.pool.cores or 2, node.pool.memory or 4096, disk


def _disk(node: Node, template: Template, datastore: str, image: Input[str] | None) -> proxmox.VmLegacyDiskArgs:
    has = template.disk_options
    return proxmox.VmLegacyDiskArgs(
        interface=template.interface,
        datastore_id=datastore,
        size=size(node, template)[2],
        import_from=image,
        aio=has.get("aio"),
        cache=has.get("cache"),
        discard=has.get("discard") if image is None else "on",
        iothread=has.get("iothread") == "1",
        ssd=has.get("ssd") == "1",
        backup=has.get("backup") != "0",
        replicate=has.get("replicate") != "0",
    )


def _cloud_init(
    settings: Proxmox, node: Node, template: Template, datastore: str, key: Input[str]
) -> proxmox.VmLegacyInitializationArgs:
    network, first = settings.network, node.pool.first_address
    address = proxmox.VmLegacyInitializationIpConfigIpv4Args(
        address=f"{node.address}/{first.network.prefixlen}" if first else "dhcp",
        gateway=str(network.gateway) if first else None,
    )
    return proxmox.VmLegacyInitializationArgs(
        datastore_id=datastore,
        interface=template.cloud_init,
        upgrade=False,  # it would hold apt's lock for minutes
        dns=proxmox.VmLegacyInitializationDnsArgs(servers=[*map(str, network.nameservers)])
        if network.nameservers
        else None,
        ip_configs=[proxmox.VmLegacyInitializationIpConfigArgs(ipv4=address)],
        user_account=proxmox.VmLegacyInitializationUserAccountArgs(
            username=node.pool.user or settings.user, keys=[key]
        ),
    )


def arguments(
    settings: Proxmox, node: Node, template: Template, image: Input[str] | None, key: Input[str]
) -> dict[str, Any]:
    pool, (cores, memory, _) = node.pool, size(node, template)
    datastore = pool.datastore or settings.datastore or template.datastore
    wait = (
        proxmox.VmLegacyAgentWaitForIpArgs(disabled=True)
        if node.address
        else proxmox.VmLegacyAgentWaitForIpArgs(ipv4=True)
    )
    card = proxmox.VmLegacyNetworkDeviceArgs(
        bridge=pool.bridge or settings.network.bridge,
        vlan_id=pool.vlan or settings.network.vlan,
        mac_address=mac_address(node),
    )
    if source := template_id(settings, node):
        # With a second try, the provider takes "already exists" for success and adopts whichever VM has the id.
        origin: dict[str, Any] = {
            "clone": proxmox.VmLegacyCloneArgs(vm_id=source, node_name=template.node, datastore_id=datastore, retries=1)
        }
    else:
        origin = {
            "boot_orders": [template.interface],
            "operating_system": proxmox.VmLegacyOperatingSystemArgs(type="l26"),
        }
    return {
        **origin,
        "agent": proxmox.VmLegacyAgentArgs(enabled=template.has_agent, timeout="4m", wait_for_ip=wait),
        "cpu": proxmox.VmLegacyCpuArgs(cores=cores, type=template.cpu_type, flags=list(template.cpu_flags) or None),
        "memory": proxmox.VmLegacyMemoryArgs(dedicated=memory),
        "disks": [_disk(node, template, datastore, image)],
        "network_devices": [card],
        "serial_devices": [
            proxmox.VmLegacySerialDeviceArgs(device="socket")
        ],  # cloud images panic after a resize without
        "initialization": _cloud_init(settings, node, template, datastore, key),
        # A rebuilt VM has its old id, so this is what tells the two apart.
        "smbios": proxmox.VmLegacySmbiosArgs(uuid=str(uuid.uuid4())),
    }
