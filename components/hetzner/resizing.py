"""Which servers have another type than the file says, and the way to change that."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import pulumi

from ..config import Problem
from ..engine.machine import Hardware
from ..engine.resizing import Unchanged
from ..failure import Failure
from .account import Account
from .inventory import Inventory
from .offer import Offer, Order


def _change_and_start(account: Account, name: str, server: int, server_type: str) -> None:
    """A change of type starts the server by itself. Its disk grows, and cloud-init grows the file system."""
    refusal = None
    try:
        if server_type:
            account.act(server, "change_type", server_type=server_type, upgrade_disk=True)
    except Failure as failure:
        refusal = failure
    if account.status_of(server) == "off":
        account.act(server, "poweron")
    if refusal:
        remedy = "Run pulumi up again later, or choose another type. No later machine was touched."
        raise Unchanged(f"{name} did not become a {server_type}, and was started again. {refusal}\n{remedy}")


def hardware(account: Account, name: str, server: int, change: tuple[str, str] | None = None) -> Hardware:
    return Hardware(
        " to ".join(change or ()),
        lambda: account.status_of(server) == "off",
        partial(_change_and_start, account, name, server, change[1] if change else ""),
    )


def _obstacle(offer: Offer, order: Order, live: Mapping[str, Any]) -> str | None:
    if why := offer.against_type(order):
        return why
    wanted, name, remedy = offer.types[order.server_type], live["name"], "Give the pool new numbers instead"
    if order.type_path == "hetzner.gatewayType":
        remedy = "Name it in maintenance.rebuild instead"
    if (chip := live["server_type"]["architecture"]) != wanted["architecture"]:
        return f"{name} is {chip}, and can't become a {order.server_type}, which is {wanted['architecture']}. {remedy}"
    if (disk := live["primary_disk_size"]) > wanted["disk"]:
        found = f"{name} has a disk of {disk} GB, which can't shrink to the {wanted['disk']} of {order.server_type}"
        return f"{found}. {remedy}"
    return None


def live_servers(account: Account, inventory: Inventory) -> dict[str, dict[str, Any]]:
    """The state keeps the type that a server was made with."""
    listed = (
        account.every("/servers", label_selector=f"keelyard/cluster={inventory.cluster}") if inventory.servers else []
    )
    return {one["name"]: one for one in listed if str(one["id"]) == inventory.servers.get(one["name"], {}).get("id")}


def plan(
    account: Account,
    orders: Mapping[str, Order],
    live: Mapping[str, Mapping[str, Any]],
    found: dict[str, Hardware],
    *,
    resizes: bool,
) -> Iterator[Problem]:
    """Adds what is due to `found`."""
    for name, server in live.items():
        if not (order := orders.get(name)) or (has := server["server_type"]["name"]) == order.server_type:
            continue
        why = _obstacle(Offer(account, order.location), order, server)
        if not resizes:
            remedy = f"{why}." if why else "To resize it, which restarts it, set `maintenance.resize: true`."
            pulumi.log.warn(f"{name} keeps the {has} that it has, not {order.server_type}. {remedy}")
        elif why:
            yield Problem(order.type_path, why)
        else:
            found[name] = hardware(account, name, server["id"], (has, order.server_type))
