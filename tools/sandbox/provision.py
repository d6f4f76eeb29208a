"""Gives the sandbox what a stack file expects to find: packages, a zone, a LAN, hosts."""

import json
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from ipaddress import IPv4Address, ip_network

from .errors import SandboxError
from .hetzner import catalogue, project, servers
from .home import Home
from .internet import s3, sites
from .lan import layout, plan
from .nodes import prepared, vm, vm_image
from .product import config
from .proxmox import datacenter
from .shell import run
from .talos import machine as talos
from .tools import debian, go, go_programs, kubernetes, pulumi
from .workspace import Workspace, write_program
from .world import lifecycle, network

_USUAL_ADMIN = IPv4Address("203.0.113.7")


def require_supported(stack: config.StackConfig, virtual_machines: Container[str] = ()) -> None:
    for node in config.plan_nodes(stack):
        if node.pool.data_disks and node.name not in virtual_machines:
            raise SandboxError(f"{node.path}.dataDisks: a node in a container can have no disk. Only preview it.")
    kubernetes.require_known(str(stack.kubernetes.version))
    if stack.kubernetes.runtime != "containerd":
        raise SandboxError("kubernetes.runtime: the sandbox has no CRI-O packages. Use containerd, or only preview.")


def tools() -> None:
    """What every cluster needs. It is made before the sandbox starts, as nothing can be downloaded inside."""
    small = (partial(go.build, program) for program in (go_programs.FLANNEL, go_programs.COREDNS, go_programs.CRICTL))
    # Two at once, so that one compiles while the other downloads or links.
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda make: make(), (debian.system, pulumi.cli, pulumi.kubernetes_provider, *small)))


def records(home: Home, stack: config.StackConfig) -> None:
    if site := stack.proxmox:
        pools = [pool for pool in stack.pools.values() if pool.hosts is None and stack.site_of(pool) == "proxmox"]
        datacenter.provide(
            home,
            nodes=[site.node, *(node for pool in pools for node in pool.proxmox_nodes)],
            disks=filter(None, (pool.datastore or site.datastore for pool in pools)),
            images=site.image_datastore,
            bridges=(pool.bridge or site.network.bridge for pool in pools),
        )
        for pool in pools:
            for name in pool.pci_devices or ():
                datacenter.provide_mapping(home, name, [*(pool.proxmox_nodes or [site.node])] * len(pool.numbers))
            for name in pool.usb_devices or ():
                datacenter.provide_mapping(home, name, pool.proxmox_nodes or [site.node], "usb")
            if template := pool.template or site.template:
                datacenter.provide_template(
                    home, template, site.node, str(stack.kubernetes.version) if pool.prepared else ""
                )
    if hetzner := stack.hetzner:
        kinds = [(pool.image or hetzner.image, pool.server_type or "") for pool in stack.pools.values()]
        for name, server_type in [*kinds, (hetzner.image, hetzner.gateway_server_type)]:
            if name.isdigit() and name not in home.read("hetzner").get("items", {}):
                project.provide(home, "Snapshot", name, id=name, architecture=catalogue.architecture(server_type))
    if hetzner and not home.read("faults").get("noZone"):
        for domain in hetzner.domains:
            project.provide(home, "Zone", hetzner.named_zone(domain) or ".".join(domain.split(".")[-2:]))
        names = [name for domain in hetzner.domains for name in (domain, f"*.{domain}")]
        for name in hetzner.certificates:
            # A certificate that exists gains no names.
            if not project.Project(home.read("hetzner")).all("ManagedCertificate", name=name):
                project.provide(home, "ManagedCertificate", name, domainNames=names)


def talosctl(workspace: Workspace, stack: config.StackConfig) -> None:
    """Without nodes, the real one would dial the file's addresses on this machine's own network."""
    if any(pool.talos for pool in stack.pools.values()):
        real, home = talos.talosctl(), workspace.home
        command = [str(real)] if home.has_nodes else [*lifecycle.python("talos.recorded"), str(home.path)]
        write_program(workspace.programs / "talosctl", command)


def _admin_address(ranges: tuple[str, ...]) -> str:
    """The sandbox's shell takes an address that the stack file lets in."""
    allowed = [cidr for cidr in map(ip_network, ranges) if cidr.version == 4]
    if not allowed or any(_USUAL_ADMIN in cidr for cidr in allowed):
        return str(_USUAL_ADMIN)
    return str(next(iter(allowed[0].hosts())))


def world(workspace: Workspace, stack: config.StackConfig) -> None:
    home, version = workspace.home, str(stack.kubernetes.version)
    sites.publish(home, stack)
    write_program(workspace.programs / "kubectl", [kubernetes.binary(version, "kubectl")])
    if stack.backup.s3:
        s3.program()
        inside(home, "serve_s3")
    if stack.hetzner:
        for name in {stack.hetzner.image, *(pool.image.lower() for pool in stack.pools.values() if pool.image)}:
            servers.layers(home, name)
        admin = _admin_address(stack.hetzner.admin_cidrs)
        route = f"route replace {network.PUBLIC_RANGE} dev {network.PUBLIC_BRIDGE} src {admin}"
        run(*lifecycle.enter(home), "ip", "-batch", "-", stdin=f"address replace {admin}/32 dev lo\n{route}\n")
    if not stack.hetzner or any(node.site != "hetzner" for node in config.plan_nodes(stack)):
        layout.plain_image(home)
        if any(pool.prepared for pool in stack.pools.values()):
            prepared.image(version)
        if any(pool.talos for pool in stack.pools.values()):
            talos.image(version)
        if vm.wanted(home):
            vm_image.disk()
        inside(home, "lay_out_lan", plan.of(stack))
        if stack.remote_sites or (stack.join and stack.join.site):
            inside(home, "set_uplink")


def inside(home: Home, action: str, *arguments: object) -> None:
    """Calls one of the functions of `world.actions`."""
    run(*lifecycle.enter(home), *lifecycle.python("world.actions"), home.path, action, json.dumps(arguments))
