"""What it means to give up a gateway's public address."""

from collections.abc import Iterator

import pulumi

from ..config import Problem, StackConfig
from .common import Placement
from .inventory import Inventory


def problems(config: StackConfig, placement: Placement, inventory: Inventory) -> Iterator[Problem]:
    first, is_pair = f"{config.name}-gateway", placement.settings.gateways == 2
    leaving = {name: made for name, made in inventory.labelled("PrimaryIp").items() if name not in placement.addresses}
    rotated = [made["ipAddress"] for name, made in leaving.items() if not name.startswith(f"{first}2")]
    if any(made.get("deleteProtection") for made in leaving.values()):
        setting = "hetzner.addressRotation" if rotated else "hetzner.gateways"
        found = f"the address of {first}{'' if rotated else '-2'} can't be given up while protected"
        yield Problem(
            "protect", f"{found}. Run `pulumi up` with `protect: false` and {setting} as it was, then change that"
        )
    elif rotated and is_pair:
        pulumi.log.info(
            "Readdress: the gateways get new public addresses, and are off in turn. natAddresses changes. Kubeconfigs "
            f"with the floating address go on working, and those with {rotated[0]} stop."
        )
    elif rotated:
        pulumi.log.info(
            f"Readdress: {first} gives up {rotated[0]} for a new public address, and is off "
            "meanwhile. Every kubeconfig changes, and so do sshConfig, natAddress and apiEndpoint: fetch them again."
            + " Then run `pulumi up` in each joined stack."
            * config.allow_join
        )
