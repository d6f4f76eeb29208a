"""What a run writes down for the next. Later releases must be able to read it, so keys are only ever added."""

import hashlib
from collections.abc import Sequence
from typing import Any

from .. import sites
from ..config import Node, StackConfig

Record = dict[str, Any]


def fixed_settings(config: StackConfig) -> dict[str, str]:
    """The settings that can never change, by path."""
    endpoint = config.api_endpoint
    settings: dict[str, object] = {
        "name": config.name,
        "join.stack": config.join and config.join.stack.rpartition("/")[2],
        "join.site": config.join and config.join.site,
        "kubernetes.podCidr": config.kubernetes.pod_cidr,
        "kubernetes.serviceCidr": config.kubernetes.service_cidr,
        "kubernetes.runtime": config.kubernetes.runtime,
        "kubernetes.cni": config.kubernetes.cni,
        "kubernetes.dnsDomain": config.kubernetes.dns_domain,
        "adopt": "true" * config.adopt,
        "apiEndpoint.virtualIp": endpoint.virtual_ip,
        "apiEndpoint.host": endpoint.host,
        "apiEndpoint.port": endpoint.port,
    }
    for kind in sites.kinds():
        settings |= {path: kind.name == config.founding_site and v for path, v in kind.fixed_settings(config).items()}
    return {path: str(value or "") for path, value in settings.items()}


def settings_of_other_sites(config: StackConfig) -> dict[str, str]:
    """Those that can't change for as long as their site is there."""
    others = (kind for kind in sites.kinds() if kind.is_used(config) and kind.name != config.founding_site)
    return {path: str(value) for kind in others for path, value in kind.fixed_settings(config).items()}


def _settings_digest(config: StackConfig, node: Node) -> str:
    fields = {"kubelet", "registry_mirrors", "registries", "allow_cgroup_v1"}
    if node.is_control_plane:
        fields |= {"api_server", "controller_manager", "scheduler", "etcd"}
    shared = config.kubernetes.model_dump_json(include=fields, exclude_defaults=True)
    own = node.pool.model_dump_json(include={"kubelet", "kernel_modules", "sysctls"}, exclude_defaults=True)
    return hashlib.sha256((shared + own).encode()).hexdigest()[:12]


def disks_go_with_machine(config: StackConfig, node: Node) -> bool:
    return any(kind.disks_go_with_machine for kind in sites.kinds() if kind.has(config, node.pool))


def keeps_disks(config: StackConfig, node: Node) -> bool:
    """Whether deleting its machine would delete a disk that the file doesn't give up."""
    return disks_go_with_machine(config, node) and not all(disk.delete_with_node for disk in node.pool.data_disks)


def node_record(config: StackConfig, node: Node) -> Record:
    disks = {
        disk.id: {"size": disk.gibibytes, "mount": disk.mount or "", "kept": not disk.delete_with_node}
        for disk in node.pool.data_disks
    }
    return {
        **({"disks": disks, "keepsDisks": keeps_disks(config, node)} if disks else {}),
        **({"site": node.site} if node.site != config.founding_site else {}),
        "role": node.pool.role,
        "address": node.address or "",
        "vmId": str(node.vm_id or ""),
        "prepared": str(config.kubernetes.version) if node.pool.prepared else "",
        "existing": bool(node.host),
        "settings": _settings_digest(config, node),
    }


def links_record(config: StackConfig) -> str:
    """When it changes, a node that gets no step is cut off."""
    return f"{config.hub} {config.wireguard.rotation}" if config.remote_sites else ""


def record(config: StackConfig, nodes: Sequence[Node]) -> Record:
    return {
        "version": str(config.kubernetes.version),
        "nodes": {node.name: node_record(config, node) for node in nodes},
        **({"adopts": True} if config.adopt else {}),
        **({"links": links} if (links := links_record(config)) else {}),
        **({"podSecurity": config.pod_security} if config.pod_security else {}),
        **({"schedulesOnControlPlanes": True} if config.kubernetes.schedule_on_control_planes else {}),
        "ingress": config.ingress.controller,
        "networkPolicy": config.kubernetes.network_policy,
        "protect": config.protect,
        "reboot": config.maintenance.reboot or "",
        "rotation": config.admin.rotation,
    }
