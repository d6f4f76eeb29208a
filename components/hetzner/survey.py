"""Asks Hetzner all that can refuse a run, before the first thing that is billed."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ipaddress import IPv4Network, ip_network

import pulumi

from ..config import ConfigError, Node, Problem, StackConfig
from ..config.errors import refuse
from . import cost, front, offer, strays, zone
from .account import Account, Unreachable, find_certificate
from .common import Placement
from .inventory import Inventory
from .settings import PRIVATE_RANGES, Hetzner

_NEVER_PUBLIC = [*PRIVATE_RANGES, *map(IPv4Network, ("100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16"))]


def _warn_of_private_admins(ranges: Sequence[str]) -> None:
    for cidr in map(ip_network, ranges):
        if isinstance(cidr, IPv4Network) and any(cidr.subnet_of(private) for private in _NEVER_PUBLIC):
            remedy = "The gateway sees the public address that your network goes out by"
            pulumi.log.warn(f"hetzner.adminCidrs: {cidr} is private, so it lets nobody in. {remedy}.")


def _rotation(config: StackConfig, placement: Placement, inventory: Inventory) -> Iterator[Problem]:
    leaving = [made for name, made in inventory.labelled("PrimaryIp").items() if name != placement.address_name]
    if any(made.get("deleteProtection") for made in leaving):
        found = f"the address of {config.name}-gateway can't be given up while protected"
        remedy = "Run `pulumi up` with `protect: false` and hetzner.addressRotation as it was, then change that"
        yield Problem("protect", f"{found}. {remedy}")
    elif leaving:
        pulumi.log.info(
            f"Readdress: {config.name}-gateway gives up {leaving[0]['ipAddress']} for a new public address, and is off "
            "meanwhile. Every kubeconfig changes, and so do sshConfig, natAddress and apiEndpoint: fetch them again."
            + " Then run `pulumi up` in each joined stack."
            * config.allow_join
        )


class Survey:
    """Refuses, with all the reasons together, or holds what the resources need to know."""

    def __init__(self, account: Account, config: StackConfig, nodes: Sequence[Node], inventory: Inventory) -> None:
        settings = config.hetzner
        assert settings
        placement, orders = Placement(config.name, settings), offer.orders(config, nodes)
        self.zones: dict[str, str] = {}  # by domain, for those that get records
        self.certificates: list[int] = []  # the ids of those that the file names
        self.imports: dict[str, str] = {}  # the ids of what exists at Hetzner but not in the state
        self.record_imports: dict[str, dict[str, str]] = {domain: {} for domain in settings.domains}
        self._problems = list(_rotation(config, placement, inventory))
        self._unchecked: dict[str, list[str]] = {}

        _warn_of_private_admins(settings.admin_cidrs)
        with self._checking("server types and images"):
            self._problems += offer.problems(account, settings.location, orders, inventory.servers)
        self._find_certificates(account, settings)
        for domain, imports in self.record_imports.items():
            with self._gathering():
                if settings.dns_records:
                    self.zones[domain] = zone.find_zone(account, settings, domain, inventory)
            with self._checking(f"the zone and records of {domain}"):
                self._problems += zone.problems(account, settings, domain, inventory, imports)
        has_ingress, live_ports = config.ingress.controller != "none", None
        with self._checking("what earlier runs left outside the state"):
            self._problems += strays.address(account, placement, inventory, self.imports)
            strays.route(account, inventory, self.imports)
            self._problems += strays.services(account, inventory, "api", {6443: "tcp"}, self.imports)
            if has_ingress:
                self._problems += strays.services(account, inventory, "ingress", settings.services, self.imports)
                live_ports = front.live_ports(account, inventory)
        if has_ingress:
            self._problems += front.room(settings, inventory, live_ports)
        refuse(self._problems)
        with self._checking("the cost"):
            cost.report(account, config, orders, inventory)
        for why, subjects in self._unchecked.items():
            pulumi.log.warn(f"{why}, so this run can't check: {'; '.join(subjects)}.")

    def _find_certificates(self, account: Account, settings: Hetzner) -> None:
        found = []
        for name in settings.certificates:
            with self._gathering():
                found.append(find_certificate(account, name))
        self.certificates = sorted({*found})
        if len(settings.domains) > 1 and found and len(found) == len(settings.certificates):
            with self._checking("the certificates' names"):
                self._problems += front.uncovered(account, settings, self.certificates)

    @contextmanager
    def _gathering(self) -> Iterator[None]:
        try:
            yield
        except ConfigError as error:
            self._problems += error.problems

    @contextmanager
    def _checking(self, subject: str) -> Iterator[None]:
        """For questions that a run can do without."""
        try:
            with self._gathering():
                yield
        except Unreachable as why:
            self._unchecked.setdefault(str(why), []).append(subject)
        except (KeyError, TypeError, ValueError, ArithmeticError):
            self._unchecked.setdefault("Hetzner answered in a form that this release doesn't know", []).append(subject)
