"""The monthly estimate, and whether the types are on offer. It is only ever printed, so a new price is no diff."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any

import pulumi

from ..config import Node, Problem, StackConfig
from ..config.errors import nearest, refuse
from .account import Account, Unreachable

Made = Mapping[str, Mapping[str, str]]  # kind -> name -> type, of what exists already
_ADDRESS = "IPv4 address"


def _wanted(config: StackConfig, nodes: Sequence[Node]) -> dict[str, tuple[str, str]]:
    """Each server's type, and the setting that names it."""
    assert config.hetzner
    default = config.hetzner.default_server_type
    servers = {node.name: (node.pool.server_type or default, f"{node.path}.serverType") for node in nodes}
    return {**servers, f"{config.name}-gateway": (config.hetzner.gateway_server_type, "hetzner.gatewayType")}


def _offer_problems(
    types: Sequence[Any], location: str, new: Mapping[str, tuple[str, str]], nodes: Sequence[Node]
) -> Iterator[Problem]:
    here = {kind["name"]: (kind, place) for kind in types for place in kind["locations"] if place["name"] == location}
    control_planes = {node.name for node in nodes if node.is_control_plane}
    for name, (wanted, path) in new.items():
        if wanted not in here:
            yield Problem(
                path, f"Hetzner offers no {wanted} in {location}. Try {nearest(wanted, here) or ', '.join(here)}"
            )
        elif name in control_planes and (here[wanted][0]["cores"] < 2 or here[wanted][0]["memory"] < 2):
            yield Problem(
                path, f"{wanted} is too small for a control plane, which needs 2 CPUs and 2 GB. Use a larger type"
            )
    for wanted in sorted(
        {wanted for wanted, _ in new.values() if wanted in here and here[wanted][1].get("available") is False}
    ):
        pulumi.log.warn(f"Hetzner lists {wanted} as sold out in {location} just now, so making one may fail.")


def _prices(pricing: Mapping[str, Any], location: str) -> dict[str, Decimal]:
    addresses = [{**item, "name": _ADDRESS} for item in pricing["primary_ips"] if item["type"] == "ipv4"]
    return {
        item["name"]: Decimal(price["price_monthly"]["net"])
        for item in (*pricing["server_types"], *pricing["load_balancer_types"], *addresses)
        for price in item["prices"]
        if price["location"] == location
    }


def _estimate(before: Counter[str], after: Counter[str], prices: Mapping[str, Decimal], currency: str) -> str:
    old, new = (
        sum((prices.get(item, Decimal()) * count for item, count in items.items()), Decimal())
        for items in (before, after)
    )
    lines = [
        f"  {count} x {item}: " + (f"{prices[item] * count:.2f}" if item in prices else "no price")
        for item, count in sorted(after.items())
    ]
    return "\n".join(
        [f"Cost: {new:.2f} {currency} a month, from {old:.2f} now (before VAT, traffic and volumes).", *lines]
    )


def report(account: Account, config: StackConfig, nodes: Sequence[Node], made: Made) -> None:
    settings, wanted = config.hetzner, _wanted(config, nodes)
    assert settings
    before = Counter([*made["servers"].values(), *made["balancers"].values(), *[_ADDRESS] * len(made["addresses"])])
    after = Counter([*(made["servers"].get(name, kind) for name, (kind, _) in wanted.items()), "lb11", _ADDRESS])
    after.update([settings.balancer_type] * (config.ingress.controller != "none"))
    try:
        if new := {name: entry for name, entry in wanted.items() if name not in made["servers"]}:
            refuse(
                _offer_problems(
                    account.ask("/server_types", per_page=50)["server_types"], settings.location, new, nodes
                )
            )
        pricing = account.ask("/pricing")["pricing"]
        pulumi.log.info(_estimate(before, after, _prices(pricing, settings.location), pricing["currency"]))
    except Unreachable as why:
        pulumi.log.warn(f"{why}, so there is no cost estimate and the server types are not checked.")
    except (KeyError, TypeError, ArithmeticError):
        pulumi.log.warn("Hetzner's prices came in a form that this release doesn't know, so there is no cost estimate.")
