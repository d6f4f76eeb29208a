"""Prints the monthly estimate. It is never saved, so a new price is no diff."""

from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

from .balancers import API_BALANCER_TYPE
from .project import Project, SizeRange

_ADDRESS, _FLOATING, _VOLUME = "IPv4 address", "floating IP", "GB of volumes"
_Items = Counter[tuple[str, str]]  # by name and location


def _prices(pricing: Mapping[str, Any], home: str) -> dict[tuple[str, str], Decimal]:
    items = [(item["name"], item) for item in (*pricing["server_types"], *pricing["load_balancer_types"])]
    items += [(_ADDRESS, item) for item in pricing["primary_ips"] if item["type"] == "ipv4"]
    items += [(_FLOATING, item) for item in pricing["floating_ips"] if item["type"] == "ipv4"]
    prices = {(_VOLUME, home): Decimal(pricing["volume"]["price_per_gb_month"]["net"])}
    for name, item in items:
        for price in item["prices"]:
            prices[name, price["location"]] = Decimal(price["price_monthly"]["net"])
    return prices


def _estimate(
    before: _Items, after: _Items, ranges: Sequence[SizeRange], prices: Mapping[tuple[str, str], Decimal], currency: str
) -> str:
    def total(items: Mapping[tuple[str, str], int]) -> Decimal:
        return sum((prices.get(item, Decimal()) * count for item, count in items.items()), Decimal())

    lines = []
    for name in sorted({name for (name, _), count in after.items() if count}):
        items = {item: count for item, count in after.items() if item[0] == name}
        price = f"{total(items):.2f}" if items.keys() <= prices.keys() else "no price"
        lines.append(f"  {sum(items.values())} x {name}: {price}")
    change = "unchanged" if total(after) == total(before) else f"now {total(before):.2f}"
    amount = f"{total(after):.2f} {currency} ({change})"
    least = most = total(after)
    for one in ranges:
        each = prices.get((one.server_type, one.location), Decimal())
        least, most = least + each * one.min, most + each * one.max
        price = f"{each * one.min:.2f} to {each * one.max:.2f}" if each else "no price"
        lines.append(f"  {one.min} to {one.max} x {one.server_type}, autoscaled: {price}")
    untaxed = "before VAT, traffic and other volumes"
    heading = f"Monthly cost: {amount}, {untaxed}."
    if ranges:
        heading = f"Monthly cost: {least:.2f} {currency} at min and {most:.2f} at max, {untaxed}."
        heading += f" Without the autoscaled servers it is {amount}."
    return "\n".join([heading, *lines])


def report(project: Project, types: Mapping[str, str]) -> None:
    """Prints the cost before and after this run. `types` has the type of each server that exists."""
    settings, saved = project.settings, project.saved
    home = settings.location
    before: _Items = Counter((types[name], server["location"]) for name, server in saved.servers.items())
    before.update((one["loadBalancerType"], home) for one in saved.labelled("LoadBalancer").values())
    before.update((_ADDRESS, one["location"]) for one in saved.labelled("PrimaryIp").values())
    before[_FLOATING, home] = len(saved.labelled("FloatingIp"))
    before[_VOLUME, home] = sum(int(one["size"]) for one in saved.labelled("Volume").values())

    kept = {name: types[name] for name, hardware in project.hardware.items() if not hardware.changes}
    after: _Items = Counter((kept.get(name, one.server_type), one.location) for name, one in project.orders.items())
    if project.has_api_balancer:
        after[API_BALANCER_TYPE, home] += 1
    if project.has_ingress_balancer:
        after[settings.balancer_type, home] += 1
    after.update((_ADDRESS, location) for location in project.primary_ips.values())
    after[_FLOATING, home] = settings.gateways - 1
    after[_VOLUME, home] = sum(disk.gibibytes for node in project.request.nodes for disk in node.pool.data_disks)
    pricing = project.account.ask("/pricing")["pricing"]
    project.request.say(_estimate(before, after, project.growth.ranges, _prices(pricing, home), pricing["currency"]))
