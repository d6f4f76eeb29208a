"""Checks of a stack on Proxmox or on existing hosts."""

from collections.abc import Iterator
from ipaddress import IPv4Address

from ..errors import Problem
from ..nodes import Node
from ..stack import StackConfig
from .registry import ROSTER, SITE, reads


@reads(*SITE, "apiEndpoint", "ingress.virtualIp", "pools.*.firstAddress")
def endpoints(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if config.hetzner or config.join or not (config.proxmox or any(node.host for node in nodes)):
        return
    api, ingress = config.api_endpoint, config.ingress
    if bool(api.virtual_ip) == bool(api.host):
        yield Problem("apiEndpoint", "needs one of virtualIp (a free address on the LAN) and host (your own balancer)")
    if api.virtual_ip and api.port != 6443:
        yield Problem("apiEndpoint.port", "is always 6443 with a virtualIp. Remove it")
    if ingress.virtual_ip and ingress.controller == "none":
        yield Problem("ingress.virtualIp", "has nothing to point at while ingress.controller is none. Remove one")
    taken = {node.address: node.name for node in nodes}
    if config.proxmox:
        taken[str(config.proxmox.network.gateway)] = "the gateway"
    for path, address, holders in (
        ("apiEndpoint.virtualIp", api.virtual_ip, [node for node in nodes if node.is_control_plane]),
        ("ingress.virtualIp", ingress.virtual_ip, [node for node in nodes if node.serves_ingress]),
    ):
        if address and taken.setdefault(str(address), path) != path:
            yield Problem(path, f"{address} is the address of {taken[str(address)]}. Use a free one")
        for node in holders:
            if (
                address
                and (first := node.pool.first_address)
                and address not in first.network
                and first.network.prefixlen < 32
            ):
                yield Problem(path, f"{address} is outside {first.network}, the network of {node.path}. Use one inside")


@reads("ssh.privateKey", "pools.*.hosts", *SITE)
def hosts(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if any(node.host for node in nodes) and not config.ssh.private_key and not config.hetzner:
        command = "pulumi config set --secret --path ssh.privateKey < KEY_FILE"
        yield Problem("ssh.privateKey", f"is missing, and existing hosts need it. Run `{command}`")


@reads("proxmox.template", "proxmox.image", "proxmox.insecure", "pools.*.template")
def proxmox_source(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if not (site := config.proxmox):
        return
    if site.template and site.image:
        yield Problem("proxmox.image", "is given beside a template. Keep one")
    if not site.template and not site.image and any(not node.host and not node.pool.template for node in nodes):
        yield Problem(
            "proxmox.template", "is missing. Give a cloud-init template's id, or a cloud image's URL as `image`"
        )
    if site.insecure and site.ca_certificate:
        yield Problem("proxmox.insecure", "would ignore caCertificate. Keep one")


@reads(*ROSTER, "pools.*.firstAddress", "proxmox.network", "proxmox.template", "pools.*.template")
def proxmox_pools(config: StackConfig, nodes: list[Node]) -> Iterator[Problem]:
    if not (site := config.proxmox) or config.hetzner:
        return
    for node in (node for node in nodes if not node.host):
        pool, first, path = node.pool, node.pool.first_address, f"{node.path}.firstAddress"
        if node.is_control_plane and ((pool.cores or 2) < 2 or (pool.memory or 2048) < 2048):
            yield Problem(node.path, "is too small for a control plane. Give it at least 2 cores and 2GiB of memory")
        if not first:
            if node.is_control_plane:
                yield Problem(path, "is missing, and etcd needs fixed addresses. Give one such as 192.168.1.11/24")
            elif site.image and not pool.template:
                yield Problem(path, "is missing, and DHCP needs the guest agent, which cloud images lack. Give one")
        elif first.network.prefixlen > 30:
            yield Problem(
                path, f"{first.ip} has no usable prefix length. Write it as {first.ip}/24, or as your LAN has it"
            )
        elif not first.network[0] < IPv4Address(node.address) < first.network[-1]:
            yield Problem(path, f"puts nodes outside {first.network}. Start lower, or use lower keys")
        elif not site.network.gateway:
            yield Problem(
                "proxmox.network.gateway", "is missing, and fixed addresses need it. Give your router's address"
            )
        elif site.network.gateway not in first.network:
            yield Problem(path, f"{first} can't reach the gateway, {site.network.gateway}. Put both in one network")
        elif node.address == str(site.network.gateway):
            yield Problem(path, f"gives {node.name} the gateway's address. Start elsewhere")
