"""Checks and describes an edit to the gateways' addresses, number or token."""

from collections.abc import Iterator

import pulumi

from ..config import Problem
from .credentials import SET_FAILOVER_TOKEN
from .project import Project


def token_problems(project: Project) -> Iterator[Problem]:
    token = project.settings.failover_token
    if token and token.get_secret_value() == project.account.token:
        found = "is the stack's own token, which could then not be revoked apart from it"
        yield Problem("hetzner.failoverToken", f"{found}. {SET_FAILOVER_TOKEN}")


def address_problems(project: Project) -> Iterator[Problem]:
    """Refuses to give up a protected public address, and announces a rotation."""
    first = f"{project.cluster}-gateway"
    leaving = {name: ip for name, ip in project.saved.labelled("PrimaryIp").items() if name not in project.primary_ips}
    rotated = [ip["ipAddress"] for name, ip in leaving.items() if not name.startswith(f"{first}2")]
    if any(ip.get("deleteProtection") for ip in leaving.values()):
        setting = "hetzner.addressRotation" if rotated else "hetzner.gateways"
        owner = first if rotated else f"{first}-2"
        remedy = f"Run `pulumi up` with `protect: false` and {setting} as it was, then change that"
        yield Problem("protect", f"the address of {owner} can't be given up while protected. {remedy}")
    elif rotated and project.has_two_gateways:
        pulumi.log.info(
            "Readdress: the gateways get new public addresses, and are off in turn. natAddresses changes. Kubeconfigs "
            f"with the floating address go on working, and those with {rotated[0]} stop."
        )
    elif rotated:
        joined = " Then run `pulumi up` in each joined stack." if project.config.allow_join else ""
        pulumi.log.info(
            f"Readdress: {first} gives up {rotated[0]} for a new public address, and is off meanwhile. "
            f"Every kubeconfig changes, and so do sshConfig, natAddress and apiEndpoint: fetch them again.{joined}"
        )


def announce_number(project: Project) -> None:
    """Says what it means to go from one gateway to two, or back."""
    first = f"{project.cluster}-gateway"
    fetch = "fetch kubeconfig, sshConfig and knownHosts again, and run `pulumi up` in each joined stack"
    if project.has_two_gateways and first in project.saved.servers and f"{first}-2" not in project.saved.servers:
        pulumi.log.info(
            f"Gateways: {first}-2 is added, and nothing restarts. Kubeconfigs that you have go on working while "
            f"{first} runs. Failover needs a new kubeconfig, with the floating address: {fetch}."
        )
    elif not project.has_two_gateways and project.saved.labelled("FloatingIp"):
        pulumi.log.info(
            f"Beware: {first}-2 and the floating address are deleted, and the nodes' way out is cut for some seconds. "
            f"Kubeconfigs with that address stop working: {fetch}."
        )
