"""All that can refuse a run, and what the user is told before they say yes."""

import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from components.config import StackConfig, plan_nodes

from .accounts import Account
from .errors import Failed, Refused
from .programs import Programs


def require_programs(*names: str) -> None:
    if missing := [name for name in names if not shutil.which(name)]:
        raise Refused(f"The test needs {', '.join(missing)} on PATH. Install what is missing.")


def require_empty(account: Account) -> None:
    """Also tries the token. Without an answer now, there would be none on what is left afterwards."""
    try:
        things = account.things()
    except Failed as why:
        raise Refused(f"{why}.") from None
    if things:
        raise Refused(f"The account already has {things[0]}. Run the test again: it picks a new name each time.")


def _answers(programs: Programs, address: str) -> bool:
    for command in (("ssh-keyscan", "-T2", address), ("ping", "-c1", address)):
        with suppress(Failed):  # no answer, or no ping
            if programs.run(*command, seconds=3):
                return True
    return False


def _lan_addresses(config: StackConfig) -> list[str]:
    return [str(config.api_endpoint.virtual_ip), *(str(node.address) for node in plan_nodes(config))]


def require_free_addresses(programs: Programs, config: StackConfig) -> None:
    addresses = _lan_addresses(config) if config.proxmox else []
    with ThreadPoolExecutor() as pool:
        for address, taken in zip(addresses, pool.map(partial(_answers, programs), addresses), strict=True):
            if taken:
                raise Refused(f"--address: something answers at {address}. Give the first of three free addresses.")


def diagnostics(output: str) -> str:
    """What the program itself said in a run of Pulumi; or all of it, if the program said nothing."""
    _, found, said = output.rpartition("\nDiagnostics:\n")
    return re.split(r"(?m)^(Outputs|Resources):", said)[0].rstrip() if found else output.rstrip()


def cost(config: StackConfig, preview: str) -> str:
    """`preview` is of the cluster at its largest."""
    said = diagnostics(preview) if "\nDiagnostics:\n" in preview else ""
    if config.hetzner:
        if not re.search(r"(?i)\bcost: \d", said):
            raise Refused(f"The preview gave no cost, so there is none to agree to. Try again later.\n{said}".strip())
        return f"{said}\nThat is for a whole month. Hetzner bills each started hour, until the test destroys it all."
    machines = [
        f"  VM {node.vm_id}, {node.name}: {node.pool.cores or 2} cores, {node.pool.memory or 4096} MiB of memory, "
        + (f"a disk of {node.pool.disk / 1024:.0f} GiB" if node.pool.disk else "a disk of 32 GiB or the template's")
        for node in plan_nodes(config)
    ]
    addresses = f"  the addresses {', '.join(_lan_addresses(config))}"
    return "\n".join([said, "Cost: no money, but room on your Proxmox for", *machines, addresses]).lstrip("\n")
