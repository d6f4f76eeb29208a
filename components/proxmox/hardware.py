"""A VM's arguments. What is unset here gets the provider's default, not the template's: docs/proxmox.md lists it."""

import hashlib
import math
import uuid
from typing import Any

import pulumi_proxmoxve as proxmox
from pulumi import Input

from ..config import Node
from . import placement
from .settings import Proxmox
from .template import Template

# Editing any of these would reboot or rebuild the VM, and a refresh finds phantom changes in some.
KEPT_AS_MADE = """
    agent bootOrders cdrom clone cpu description disks hostpcis initialization memory networkDevices nodeName
    operatingSystem scsiHardware serialDevices smbios started vmId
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
        interface=template.clones_cloud_init,
        upgrade=False,  # it would hold apt's lock for minutes
        dns=proxmox.VmLegacyInitializationDnsArgs(servers=[*map(str, network.nameservers)])
        if network.nameservers
        else None,
        ip_configs=[proxmox.VmLegacyInitializationIpConfigArgs(ipv4=address)],
        user_account=proxmox.VmLegacyInitializationUserAccountArgs(
            username=node.pool.user or settings.user, keys=[key]
        ),
    )


def _card(settings: Proxmox, node: Node, template: Template) -> proxmox.VmLegacyNetworkDeviceArgs:
    (bridge, vlan), has = placement.network(settings, node), template.card
    return proxmox.VmLegacyNetworkDeviceArgs(
        bridge=bridge,
        vlan_id=vlan,
        mac_address=mac_address(node),
        firewall=template.uses_firewall,
        # Without its list, a card on a VLAN-aware bridge gets every VLAN. Another bridge may refuse the list.
        trunks=has.get("trunks") if has.get("bridge") == bridge else None,
        mtu=int(has.get("mtu", 0)) or None,
        queues=int(has.get("queues", 0)) or None,
        rate_limit=float(has.get("rate", 0)) or None,
    )


def _agent(node: Node, template: Template) -> proxmox.VmLegacyAgentArgs:
    wait = proxmox.VmLegacyAgentWaitForIpArgs
    return proxmox.VmLegacyAgentArgs(
        enabled=template.has_agent,
        trim=template.agent.get("fstrim_cloned_disks") == "1",
        type=template.agent.get("type"),
        timeout="4m",
        wait_for_ip=wait(disabled=True) if node.address else wait(ipv4=True),
    )


def _cpu(template: Template, cores: int) -> proxmox.VmLegacyCpuArgs:
    return proxmox.VmLegacyCpuArgs(
        cores=cores,
        type=template.cpu_type,
        flags=list(template.cpu_flags) or None,
        numa=bool(template.config.get("numa")),  # with memory hotplug, it would not start without
        hotplugged=cores if template.config.get("vcpus") else None,  # or it would start with the template's number
    )


def arguments(
    settings: Proxmox,
    node: Node,
    template: Template,
    first_datastore: str | None,
    image: Input[str] | None,
    key: Input[str],
) -> dict[str, Any]:
    (cores, memory, _), datastore = size(node, template), placement.datastore(settings, node, template)
    if source := placement.template_id(settings, node):
        # With a second try, the provider takes "already exists" for success and adopts whichever VM has the id.
        clone = proxmox.VmLegacyCloneArgs(
            vm_id=source, node_name=template.node, datastore_id=first_datastore, retries=1
        )
        origin: dict[str, Any] = {"clone": clone, "scsi_hardware": template.clones_controller}
    else:
        origin = {"boot_orders": [template.interface]}
    return {
        **origin,
        "agent": _agent(node, template),
        # The default is the host's own drive, which needs Sys.Console and a host that has one (pulumi-proxmoxve#563).
        "cdrom": proxmox.VmLegacyCdromArgs(file_id="none", interface=template.clones_cd_drive),
        "cpu": _cpu(template, cores),
        "memory": proxmox.VmLegacyMemoryArgs(dedicated=memory),
        "hostpcis": [
            proxmox.VmLegacyHostpciArgs(device=f"hostpci{slot}", mapping=name, pcie=template.is_q35, rombar=True)
            for slot, name in zip(template.free_pci_slots, node.pool.pci_devices or (), strict=False)
        ]
        or None,
        "disks": [_disk(node, template, datastore, image)],
        "network_devices": [_card(settings, node, template)],
        "operating_system": proxmox.VmLegacyOperatingSystemArgs(type=template.os_type),
        # Cloud images panic after a resize without one.
        "serial_devices": [proxmox.VmLegacySerialDeviceArgs(device="socket")],
        "initialization": _cloud_init(settings, node, template, datastore, key),
        # A rebuilt VM has its old id, so this is what tells the two apart.
        "smbios": proxmox.VmLegacySmbiosArgs(uuid=str(uuid.uuid4())),
    }
