"""The monthly estimate. It is only ever printed, so a new price is no diff."""

from collections import Counter
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

import pulumi

from ..config import StackConfig
from ..engine.machine import Hardware
from .account import Account
from .front import fronts_api, fronts_ingress
from .inventory import Inventory
from .offer import Order

_ADDRESS, _FLOATING, _VOLUME = "IPv4 address", "floating IP", "GB of volumes"
_Items = Counter[tuple[str, str]]  # by name and location


def _prices(pricing: Mapping[str, Any], home: str) -> dict[tuple[str, str], Decimal]:
    addresses = [
        {**item, "name": name}
        for name, kind in ((_ADDRESS, "primary_ips"), (_FLOATING, "floating_ips"))
        for item in pricing[kind]
        if item["type"] == "ipv4"
    ]
    return {(_VOLUME, home): Decimal(pricing["volume"]["price_per_gb_month"]["net"])} | {
        (item["name"], price["location"]): Decimal(price["price_monthly"]["net"])
        for item in (*pricing["server_types"], *pricing["load_balancer_types"], *addresses)
        for price in item["prices"]
    }


def _estimate(before: _Items, after: _Items, prices: Mapping[tuple[str, str], Decimal], currency: str) -> str:
    def total(items: Mapping[tuple[str, str], int]) -> Decimal:
        return sum((prices.get(item, Decimal()) * count for item, count in items.items()), Decimal())

    lines = []
    for name in sorted({name for name, _ in +after}):
        items = {item: count for item, count in after.items() if item[0] == name}
        price = f"{total(items):.2f}" if items.keys() <= prices.keys() else "no price"
        lines.append(f"  {sum(items.values())} x {name}: {price}")
    change = "unchanged" if total(after) == total(before) else f"now {total(before):.2f}"
    heading = f"Monthly cost: {total(after):.2f} {currency} ({change}), before VAT, traffic and other volumes."
    return "\n".join([heading, *lines])


def report(
    account: Account,
    config: StackConfig,
    orders: Mapping[str, Order],
    inventory: Inventory,
    types: Mapping[str, str],
    hardware: Mapping[str, Hardware],
) -> None:
    """`types` has that of each server that exists, and `hardware` those that stay."""
    settings = config.hetzner
    assert settings
    home, kept = settings.location, {name: types[name] for name, one in hardware.items() if not one.changes}
    before: _Items = Counter((types[name], server["location"]) for name, server in inventory.servers.items())
    before.update((one["loadBalancerType"], home) for one in inventory.labelled("LoadBalancer").values())
    before.update((_ADDRESS, one["location"]) for one in inventory.labelled("PrimaryIp").values())
    before[_FLOATING, home] = len(inventory.labelled("FloatingIp"))
    before[_VOLUME, home] = sum(int(one["size"]) for one in inventory.labelled("Volume").values())

    after: _Items = Counter((kept.get(name, order.server_type), order.location) for name, order in orders.items())
    after["lb11", home] += fronts_api(config)
    after[settings.balancer_type, home] += fronts_ingress(config)
    after.update((_ADDRESS, location) for location in settings.gateway_locations(config.name).values())
    after[_FLOATING, home] = settings.gateways - 1
    after[_VOLUME, home] = sum(
        d.gibibytes * len(pool.numbers)
        for pool in config.pools.values()
        for d in pool.data_disks
        if config.site_of(pool) == "hetzner"
    )
    pricing = account.ask("/pricing")["pricing"]
    pulumi.log.info(_estimate(before, after, _prices(pricing, home), pricing["currency"]))
