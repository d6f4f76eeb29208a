"""Holds what all the parts of a cluster at Hetzner share in one run."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import pulumi_hcloud as hcloud
from pulumi import CustomResource, Output, Resource, ResourceOptions

from ..config import Problem
from ..engine.site import Hardware, Request
from .account import Account
from .offer import Order
from .saved import SavedResources


class Project:
    """One cluster in a Hetzner project: what the file asks for, what the state holds, and what the survey found."""

    def __init__(self, request: Request, account: Account) -> None:
        config = request.config
        assert config.hetzner
        self.request = request
        self.config = config
        self.cluster = config.name
        self.settings = config.hetzner
        self.account = account
        self.growth = request.parts.find(Growth) or Growth()
        self.saved = SavedResources(request.saved, request.name, config.name)
        self.has_api_balancer = config.founding_site == "hetzner"
        self.has_ingress_balancer = config.ingress.controller != "none" and config.ingress_site == "hetzner"
        self.has_two_gateways = config.hetzner.gateways == 2
        self.is_fixed = request.edit.is_fixed_at("hetzner")  # until then its servers hold nothing, and can move
        # The survey fills in the rest, before any resource is declared.
        self.imports: dict[str, str] = {}  # the ids of what exists at Hetzner but not in the state
        self.orders: dict[str, Order] = {}  # by server
        self.hardware: dict[str, Hardware] = {}  # by server, for those that exist and stay
        self.certificate_ids: list[int] = []  # of those that the file names
        self.zones: dict[str, str] = {}  # by domain, for those that get records
        self.originals = self.saved.originals()  # by record id, what each held before it was taken over
        self.servers: list[CustomResource] = []  # those that are declared so far

    @property
    def primary_ips(self) -> dict[str, str]:
        """Returns the location of each gateway's primary IP, by the IP's name."""
        suffix = f"-{self.settings.address_rotation}" if self.settings.address_rotation else ""
        names = (f"{self.cluster}-gateway{suffix}", f"{self.cluster}-gateway2{suffix}")
        return dict(zip(names, self.settings.gateway_locations(self.cluster).values(), strict=False))

    def labels(self, **more: str) -> dict[str, str]:
        return {f"keelyard/{key}": value for key, value in {"cluster": self.cluster, **more}.items()}

    def selector(self, **more: str) -> str:
        """Returns a label selector. Selectors match across a whole project, so each names the cluster."""
        return ",".join(f"{key}={value}" for key, value in self.labels(**more).items())


class SizeRange(NamedTuple):
    server_type: str
    location: str
    min: int
    max: int


class Supplies(NamedTuple):
    """A part of a run, with what a server needs that the site doesn't make itself."""

    project: Project
    network: hcloud.Network
    subnet: hcloud.NetworkSubnet
    ssh_key: hcloud.SshKey


class Growth(NamedTuple):
    """A part of a run whose cluster orders servers by itself.

    :param problems: Is asked in the survey.
    :param declare: Is given a parent. What it returns is made before the control planes, and deleted after them.
    """

    ranges: Sequence[SizeRange] = ()
    problems: Callable[[Project], Iterable[Problem]] = lambda project: ()
    declare: Callable[[Supplies, Resource], Sequence[Resource]] = lambda supplies, parent: ()


def numeric_id(resource: CustomResource) -> Output[int]:
    return resource.id.apply(int)


def deletes_first(parent: Resource, *after: Resource, import_: str | None = None) -> ResourceOptions:
    """Returns the options for a resource whose replacement would collide with it, if that were made first."""
    return ResourceOptions(parent=parent, delete_before_replace=True, depends_on=list(after), import_=import_)
