"""Asks Hetzner all that can refuse a run, before the first thing that is billed."""

from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager

import pulumi

from ..config import ConfigError, Problem, plan_nodes
from ..config.errors import refuse
from ..config.nodes import emptiest, majority
from . import balancer_checks, cost, gateway_checks, offer, resizing, strays, volumes, zone
from .account import Unreachable
from .project import Project
from .settings import NETWORK_ZONES


class _Results:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self.unchecked: dict[str, list[str]] = {}  # the subjects, by the reason

    @contextmanager
    def required(self) -> Iterator[None]:
        """Notes a refusal, and lets the survey go on to find the others."""
        try:
            yield
        except ConfigError as error:
            self.problems += error.problems

    @contextmanager
    def optional(self, subject: str) -> Iterator[None]:
        """Does the same for questions that a run can do without."""
        try:
            with self.required():
                yield
        except Unreachable as why:
            self.unchecked.setdefault(str(why), []).append(subject)
        except (KeyError, TypeError, ValueError, ArithmeticError):
            self.unchecked.setdefault("Hetzner answered in a form that this release doesn't know", []).append(subject)


def survey(project: Project) -> None:
    """Refuses the run, with all the reasons together, or notes in `project` what the resources need to know."""
    results = _Results()
    results.problems += _network_problems(project)
    results.problems += gateway_checks.address_problems(project)
    results.problems += gateway_checks.token_problems(project)
    for warning in gateway_checks.admin_warnings(project.settings.admin_cidrs):
        pulumi.log.warn(warning)
    project.orders = offer.orders(project.config, project.request.nodes, _place_nodes(project, results))
    types = _check_servers(project, results)
    with results.optional("the autoscaled pools"):
        results.problems += project.growth.problems(project)
    _find_certificates(project, results)
    for domain in project.settings.domains:
        if project.settings.dns_records:
            with results.required():
                project.zones[domain] = zone.find_zone(project, domain)
        with results.optional(f"the zone and records of {domain}"):
            results.problems += zone.problems(project, domain)
    live_ports = None
    with results.optional("what earlier runs left outside the state"):
        results.problems += strays.primary_ips(project)
        strays.route(project)
        results.problems += strays.services(project, "api", {6443: "tcp"})
        if project.has_ingress_balancer:
            results.problems += strays.services(project, "ingress", project.settings.services)
            live_ports = balancer_checks.live_ports(project)
    if project.has_ingress_balancer:
        results.problems += balancer_checks.room(project, live_ports)
    refuse(results.problems)
    gateway_checks.announce_number(project)
    with results.optional("the cost"):
        cost.report(project, types)
    for why, subjects in results.unchecked.items():
        pulumi.log.warn(f"{why}, so this run can't check: {'; '.join(subjects)}.")


def _network_problems(project: Project) -> Iterator[Problem]:
    """Refuses to replace a subnet that has servers. Hetzner would not delete it, and Pulumi deletes it before them."""
    settings, servers = project.settings, project.saved.servers
    network = project.saved.labelled("Network").get(project.cluster)
    if project.is_fixed or not network or not servers:
        return
    remedy = "Run `pulumi destroy` first, which loses nothing, as there is no cluster yet"
    if project.request.last.has_cluster:
        remedy = "Take the site away in one run, and add it in the next"
    found = f"the servers that an earlier run made are in the network {network['ipRange']}"
    if network["ipRange"] != str(settings.network_cidr):
        yield Problem("hetzner.networkCidr", f"{found}, which can't be replaced under them. {remedy}")
    elif any(server["location"] not in settings.zone_locations for server in servers.values()):
        yield Problem("hetzner.location", f"{found}, which can't reach {settings.location}. {remedy}")


def _place_nodes(project: Project, results: _Results) -> dict[str, str]:
    """Returns each node's location."""
    settings, nodes = project.settings, project.request.nodes
    kept = {}
    with results.optional("volumes that were kept"):
        kept = volumes.kept(project)
        results.problems += volumes.take_over(project, kept)
    choices = {name: pool.locations or (settings.location,) for name, pool in project.config.pools.items()}
    made = volumes.locations(project, kept)
    for node in nodes:
        if server := project.saved.servers.get(node.name):
            may_hold_data = project.is_fixed or node.name in project.request.last.joined
            if may_hold_data or server["location"] in choices[node.pool_name]:
                made[node.name] = server["location"]
    places = emptiest(nodes, choices, made)
    for node in nodes:
        if places[node.name] not in settings.zone_locations and node.name not in project.saved.servers:
            found = (
                f"{node.name} has a volume in {places[node.name]}, which a network in {settings.location} can't reach"
            )
            results.problems.append(Problem(f"{node.path}.dataDisks", f"{found}. Give the disk another `name`"))
        elif places[node.name] not in choices[node.pool_name]:
            remedy = f"New nodes go to {' or '.join(choices[node.pool_name])}: {node.pool.new_numbers}"
            pulumi.log.warn(f"{node.name} stays in {places[node.name]}, where it was made. {remedy}.")
    remedy = f"Give the control planes `locations: [{', '.join(settings.zone_locations)}]`, and new numbers"
    if len(settings.zone_locations) == 1:
        remedy = "Its zone has no other"
    for sentence in majority(plan_nodes(project.config), places, remedy):
        pulumi.log.warn(sentence)
    return places


def _staying(project: Project) -> set[str]:
    """Returns the saved servers that this run doesn't recreate."""
    edit, saved, orders = project.request.edit, project.saved.servers, project.orders
    moved = {name for name in saved.keys() & orders.keys() if saved[name]["location"] != orders[name].location}
    return saved.keys() - {*edit.rebuilds.machines, *edit.outdated, *moved}


def _stock_problems(project: Project, staying: set[str], live: Container[str]) -> list[Problem]:
    """Hetzner's list is only an indicator. So where a cluster loses nothing by trying, this only warns."""
    edit, saved = project.request.edit, project.saved
    if edit.last.protected and not project.config.protect and not edit.last.has_cluster:
        return []  # this run must get as far as lifting the protection, or nothing could be moved or destroyed
    problems, warnings = [], []
    for name, order in project.orders.items():
        if name in staying or (name in edit.rebuilds.begun and saved.is_untouched(name)):  # that is the new one
            continue
        locations: Sequence[str] = ()
        if not project.is_fixed:
            locations = [*NETWORK_ZONES]
        elif name in edit.node_records and name not in saved.servers:
            locations = project.settings.zone_locations
        if not (why := offer.Offer(project.account, order.location).stock_obstacle(order, locations)):
            continue
        if name in live or not edit.last.has_cluster:
            problems.append(Problem(order.type_path, why))
        else:
            warnings.append(f"{order.type_path}: this run orders a server that may be refused. {why}.")
    for warning in dict.fromkeys(warnings):
        pulumi.log.warn(warning)
    return list(dict.fromkeys(problems))


def _check_servers(project: Project, results: _Results) -> dict[str, str]:
    """Checks the orders and plans the resizes. Returns the type that each server has now."""
    saved, staying = project.saved.servers, _staying(project)
    rebuilt = project.orders.keys() & project.request.edit.rebuilds.machines
    types = {name: server["serverType"] for name, server in saved.items()}
    project.hardware = {name: resizing.hardware(project.account, name, int(saved[name]["id"])) for name in staying}
    is_checked = False
    with results.optional("server types and images"):
        results.problems += offer.problems(project.account, project.orders, staying)
        live = resizing.live_servers(project)
        results.problems += _stock_problems(project, staying, live)
        is_checked = True
        types |= {name: server["server_type"]["name"] for name, server in live.items()}
        results.problems += resizing.plan(project, live)
    if rebuilt and not is_checked and not pulumi.runtime.is_dry_run():
        found = f"this run could not check that Hetzner can make {', '.join(sorted(rebuilt))} again"
        why = "; ".join(results.unchecked)
        results.problems.append(Problem("maintenance.rebuild", f"{found}, so it deletes nothing. {why}. Try again"))
    gateways = project.settings.gateway_locations(project.cluster).keys()
    if gateways & rebuilt and any(project.hardware[name].changes for name in gateways & staying):
        found = "would take one gateway away in the run that resizes the other"
        results.problems.append(Problem("maintenance.rebuild", f"{found}. Do those in two runs"))
    return types


def _find_certificates(project: Project, results: _Results) -> None:
    settings = project.settings
    found = []
    for name in settings.certificates:
        with results.required():
            found.append(balancer_checks.find_certificate(project.account, name))
    project.certificate_ids = sorted(set(found))
    if len(settings.domains) > 1 and found and len(found) == len(settings.certificates):
        with results.optional("the certificates' names"):
            results.problems += balancer_checks.uncovered_domains(project)
