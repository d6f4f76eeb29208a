"""The steps that link sites and public hosts, and the machines that each is for."""

from collections.abc import Sequence

from ...engine.machine import Hub, Machine
from ...engine.step import Step
from ...kubeadm.run import Run
from .other_stacks import OtherStacks
from .public import PrivateHosts, PublicHosts
from .second_address import close_second_addresses
from .tunnels import Tunnels


def hubs(run: Run) -> Sequence[Hub]:
    tunnels = run.parts.find(Tunnels)
    return tunnels.hubs if tunnels else ()


def spokes(run: Run) -> Sequence[Machine]:
    tunnels = run.parts.find(Tunnels)
    return tunnels.spokes if tunnels else ()


def behind_hub(run: Run) -> Sequence[Machine]:
    tunnels = run.parts.find(Tunnels)
    return tunnels.behind_hub if tunnels else ()


def public_hosts(run: Run) -> Sequence[Machine]:
    hosts = run.parts.find(PublicHosts)
    return hosts.public if hosts else ()


def beside_public_hosts(run: Run) -> Sequence[Machine]:
    """Returns all of the stack's machines at the sites that have public hosts."""
    hosts = run.parts.find(PublicHosts)
    return hosts.machines if hosts else ()


def private_hosts(run: Run) -> Sequence[Machine]:
    return run.parts[PrivateHosts].machines


def unlink(run: Run, hub: Hub) -> Step | None:
    return run.parts[Tunnels].unlink(hub)


def link_hub(run: Run, hub: Hub) -> Step:
    return run.parts[Tunnels].on_hub(hub, prune=False)


def link_node(run: Run, machine: Machine) -> Step:
    return run.parts[Tunnels].on_node(machine, prune=False)


def reach_endpoint(run: Run, machine: Machine) -> Step | None:
    return run.parts[Tunnels].endpoint_only(machine)


def shut_out_at_hub(run: Run, hub: Hub) -> Step:
    return run.parts[Tunnels].on_hub(hub, prune=True)


def shut_out_at_node(run: Run, machine: Machine) -> Step:
    return run.parts[Tunnels].on_node(machine, prune=True)


def admit_peers(run: Run, machine: Machine) -> Step:
    return run.parts[PublicHosts].admit_peers(machine)


def all_admitted(run: Run) -> Step | None:
    hosts = run.parts.find(PublicHosts)
    return hosts.all_admitted() if hosts else None


def await_tunnels(run: Run, machine: Machine) -> Step | None:
    return run.parts[PublicHosts].await_tunnels(machine)


def drop_peers(run: Run, machine: Machine) -> Step:
    return run.parts[PublicHosts].drop_peers(machine)


def filter_ports(run: Run, machine: Machine) -> Step:
    return close_second_addresses(run.request, machine, run.parts[PrivateHosts].network)


def announce_nodes(run: Run) -> Step | None:
    others = run.parts.find(OtherStacks)
    return others.announce(run, drops_others=False) if others else None


def withdraw_nodes(run: Run) -> Step | None:
    others = run.parts.find(OtherStacks)
    return others.announce(run, drops_others=True) if others else None
