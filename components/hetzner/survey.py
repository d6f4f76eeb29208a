"""Asks Hetzner all that can refuse a run, before the first thing that is billed."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager

import pulumi

from ..config import ConfigError, Node, Problem, StackConfig, plan_nodes
from ..config.errors import refuse
from ..config.nodes import emptiest, majority
from ..engine.machine import Hardware
from . import admins, cost, failover, front, machine_checks, offer, readdress, resizing, strays, volumes, zone
from .account import Account, Unreachable, find_certificate
from .common import Placement
from .dns import saved_originals
from .inventory import Inventory
from .settings import Hetzner


class Survey:
    """Refuses, with all the reasons together, or holds what the resources need to know."""

    def __init__(
        self,
        account: Account,
        config: StackConfig,
        nodes: Sequence[Node],
        inventory: Inventory,
        rebuilt: Collection[str] = (),
    ) -> None:
        self._rebuilt = rebuilt
        settings = config.hetzner
        assert settings
        placement = Placement(config.name, settings)
        self.zones: dict[str, str] = {}  # by domain, for those that get records
        self.certificates: list[int] = []  # the ids of those that the file names
        self.imports: dict[str, str] = {}  # the ids of what exists at Hetzner but not in the state
        self.takeovers = {domain: zone.Takeover(saved_originals(inventory, domain)) for domain in settings.domains}
        self._problems = [
            *readdress.problems(config, placement, inventory),
            *machine_checks.own_token(settings, account.token),
        ]
        self._unchecked: dict[str, list[str]] = {}

        for warning in admins.warnings(settings.admin_cidrs):
            pulumi.log.warn(warning)
        self.locations = self._place(account, config, nodes, inventory)
        orders = offer.orders(config, nodes, self.locations)
        self.hardware: dict[str, Hardware] = {}
        types = self._check_servers(account, config, orders, inventory)
        self._find_certificates(account, settings)
        for domain, takeover in self.takeovers.items():
            with self._gathering():
                if settings.dns_records:
                    self.zones[domain] = zone.find_zone(account, settings, domain, inventory)
            with self._checking(f"the zone and records of {domain}"):
                self._problems += zone.problems(account, settings, domain, inventory, takeover)
        has_ingress, live_ports = front.fronts_ingress(config), None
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
        for sentence in failover.describe(placement, inventory):
            pulumi.log.info(sentence)
        with self._checking("the cost"):
            cost.report(account, config, orders, inventory, types, self.hardware)
        for why, subjects in self._unchecked.items():
            pulumi.log.warn(f"{why}, so this run can't check: {'; '.join(subjects)}.")

    def _place(
        self, account: Account, config: StackConfig, nodes: Sequence[Node], inventory: Inventory
    ) -> dict[str, str]:
        assert config.hetzner
        home, kept = config.hetzner.location, {}
        with self._checking("volumes that were kept"):
            kept = volumes.kept(account, inventory, nodes)
            self._problems += volumes.take_over(nodes, kept, self.imports)
        made = volumes.locations(inventory, nodes, kept) | {n: one["location"] for n, one in inventory.servers.items()}
        choices = {name: pool.locations or (home,) for name, pool in config.pools.items()}
        places = emptiest(nodes, choices, made)
        for node in (node for node in nodes if places[node.name] not in choices[node.pool_name]):
            remedy = f"New nodes go to {' or '.join(choices[node.pool_name])}: {node.pool.new_numbers}"
            pulumi.log.warn(f"{node.name} stays in {places[node.name]}, where it was made. {remedy}.")
        remedy = f"Give the control planes `locations: [{', '.join(config.hetzner.zone_locations)}]`, and new numbers"
        for sentence in majority(
            plan_nodes(config), places, remedy if config.hetzner.zone_locations[1:] else "Its zone has no other"
        ):
            pulumi.log.warn(sentence)
        return places

    def _check_servers(
        self, account: Account, config: StackConfig, orders: Mapping[str, offer.Order], inventory: Inventory
    ) -> dict[str, str]:
        """Returns the type that each has now."""
        types = {name: server["serverType"] for name, server in inventory.servers.items()}
        for name in inventory.servers.keys() - {*self._rebuilt}:
            self.hardware[name] = resizing.hardware(account, name, int(inventory.servers[name]["id"]))
        with self._checking("server types and images"):
            self._problems += offer.problems(account, orders, inventory.servers.keys() - {*self._rebuilt})
            live = resizing.live_servers(account, inventory)
            types |= {name: server["server_type"]["name"] for name, server in live.items()}
            staying = {name: server for name, server in live.items() if name not in self._rebuilt}
            self._problems += resizing.plan(account, orders, staying, self.hardware, resizes=config.maintenance.resize)
        gateways = orders.keys() - {node.name for node in plan_nodes(config)}
        if gateways & {*self._rebuilt} and any(self.hardware[name].changes for name in gateways & self.hardware.keys()):
            found = "would take one gateway away in the run that resizes the other"
            self._problems.append(Problem("maintenance.rebuild", f"{found}. Do those in two runs"))
        return types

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
