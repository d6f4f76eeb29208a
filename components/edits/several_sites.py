"""Edits of sites and their links that must be refused."""

from collections.abc import Iterator, Sequence

from .. import sites
from ..config import Node, Problem, StackConfig
from .record import Record, links_record, settings_of_other_sites


def problems(config: StackConfig, nodes: Sequence[Node], planned: Record, started: Record) -> Iterator[Problem]:
    before = planned.get("sites", {})
    for kind in sites.kinds():
        if not planned or (kind.name != config.founding_site and not before):
            yield from kind.first_run_problems(config)
    for path, value in settings_of_other_sites(config).items():
        if before.get(path, value) != value:
            found = f"was {before[path]} when that site was added, and can't become {value}"
            yield Problem(path, f"{found}. Put it back, or take the site away in one run and add it in the next")
    if config.founding_site in (node.get("site") for node in started.get("nodes", {}).values()):
        found = f"would make {config.founding_site} the founding site, which can't change"
        yield Problem("pools", f"{found}. Keep a control plane at the first site")
    leaving, links = sorted(started.get("nodes", {}).keys() - {node.name for node in nodes}), links_record(config)
    if leaving and links and started.get("links", links) != links:
        found = "new keys or a new hub would cut off the nodes that leave, before they are drained"
        yield Problem("wireguard", f"{found}. Change the links in one run, and remove {leaving[0]} in another")
