"""What all of a cluster's resources at Hetzner share."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field

from pulumi import CustomResource, Output, Resource, ResourceOptions

from ..engine.machine import Hardware
from .settings import Hetzner


@dataclass(frozen=True)
class Placement:
    """Which cluster a resource belongs to, and where it goes."""

    cluster: str
    settings: Hetzner
    protect: bool = False
    imports: Mapping[str, str] = field(default_factory=dict)  # ids of what exists at Hetzner but not in the state
    pinned: Container[str] = ()  # ids of the servers that have their lasting host key
    locations: Mapping[str, str] = field(default_factory=dict)  # by node. By default that of the settings
    hardware: Mapping[str, Hardware] = field(default_factory=dict)  # by server, of those that exist

    @property
    def address_suffix(self) -> str:
        return f"-{self.settings.address_rotation}" if self.settings.address_rotation else ""

    @property
    def address_name(self) -> str:
        """The name of the gateway's primary IP."""
        return f"{self.cluster}-gateway{self.address_suffix}"

    @property
    def addresses(self) -> dict[str, str]:
        """The location of each gateway's primary IP, by its name."""
        names = (self.address_name, f"{self.cluster}-gateway2{self.address_suffix}")
        return dict(zip(names, self.settings.gateway_locations(self.cluster).values(), strict=False))

    def location(self, node: str) -> str:
        return self.locations.get(node, self.settings.location)

    def labels(self, **more: str) -> dict[str, str]:
        return {f"keelyard/{key}": value for key, value in {"cluster": self.cluster, **more}.items()}

    def selector(self, **more: str) -> str:
        """Selectors match across a whole project, so each names the cluster."""
        return ",".join(f"{key}={value}" for key, value in self.labels(**more).items())


def number(resource: CustomResource) -> Output[int]:
    return resource.id.apply(int)


def deletes_first(parent: Resource, *after: Resource, import_: str | None = None) -> ResourceOptions:
    """A replacement that was made first would collide with its old self."""
    return ResourceOptions(parent=parent, delete_before_replace=True, depends_on=list(after), import_=import_)
