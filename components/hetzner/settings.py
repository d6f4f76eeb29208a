"""Hetzner's keys in the stack file, and what Keelyard knows of Hetzner's offer without asking."""

import re
from ipaddress import IPv4Address, IPv4Network
from typing import Annotated, Any, NamedTuple, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from ..config.addresses import Address, Domain, Network, Range, domain_name
from ..config.block import Block
from ..config.errors import show
from ..config.reach import NEW_MACHINES_COMPARED, RESIZED_COMPARED, Reach
from ..config.values import MOST_ITEMS, Many, Secret, Switch, Text, between, matching, one_of, text


class BalancerLimits(NamedTuple):
    services: int
    targets: int
    certificates: int


NETWORK_ZONES = {
    "fsn1": "eu-central",
    "nbg1": "eu-central",
    "hel1": "eu-central",
    "ash": "us-east",
    "hil": "us-west",
    "sin": "ap-southeast",
}
# The zone that Hetzner's cloud controller gives a node (hcloud-cloud-controller-manager: internal/legacydatacenter).
DATACENTERS = {
    "fsn1": "fsn1-dc14",
    "nbg1": "nbg1-dc3",
    "hel1": "hel1-dc2",
    "ash": "ash-dc1",
    "hil": "hil-dc1",
    "sin": "sin-dc1",
}
AMERICAN = ("ash", "hil")
BALANCER_TYPES = {
    "lb11": BalancerLimits(5, 25, 10),
    "lb21": BalancerLimits(15, 75, 25),
    "lb31": BalancerLimits(30, 150, 50),
}
MOST_SERVERS = 98  # a network takes 100 attachments, and the balancers are two
INGRESS_PORTS = (80, 443)
VOLUME_SIZES = range(10, 10241)  # GB
PLACEMENT_GROUP_SIZE = 10
MOST_ADMIN_RANGES = 100  # in one rule of a firewall
PUBLIC_ROUTER = IPv4Address("172.31.1.1")  # of every server's public interface
PRIVATE_RANGES = [IPv4Network(cidr) for cidr in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16")]

_TOO_OLD = ("debian-10", "debian-11", "ubuntu-18.04", "ubuntu-20.04")  # for Keelyard, whatever Hetzner sells


def is_within(name: str, domain: str) -> bool:
    return f".{name}".endswith(f".{domain}")


def image_name(value: Any) -> str:
    name = text(value).lower()
    if name in _TOO_OLD or not re.fullmatch(r"(debian|ubuntu)-[\d.]+|\d+", name):
        raise ValueError(f"{show(name)} is not supported. Use debian-13, ubuntu-24.04, ubuntu-26.04 or a snapshot's id")
    return name


def _admin_ranges(ranges: tuple[str, ...]) -> tuple[str, ...]:
    if not ranges:
        raise ValueError("is empty, so nobody could reach the cluster. Add the public address that runs Pulumi")
    if all(":" in cidr for cidr in ranges):
        raise ValueError(
            "is all IPv6, and the gateway has no IPv6 address. Add the public IPv4 address that runs Pulumi"
        )
    if len(ranges) > MOST_ADMIN_RANGES:
        raise ValueError(f"has {len(ranges)} ranges, and a firewall's rule takes {MOST_ADMIN_RANGES}. Use wider ones")
    return tuple(sorted(ranges))


def _private_sixteen(cidr: IPv4Network) -> IPv4Network:
    if cidr.prefixlen != 16 or not any(cidr.subnet_of(private) for private in PRIVATE_RANGES):
        raise ValueError(f"{cidr} is not a private /16. Use one such as 10.0.0.0/16")
    return cidr


def _lone_domain(value: Any) -> Any:
    """Reads one domain before it becomes a list of one, so that its error has no `[0]`."""
    if isinstance(value, list | tuple | dict):
        return value
    if re.search(r"\..*[\s,;].*\.", line := text(value)):
        raise ValueError(f"{show(line)} is one text. Write several domains as a list, as in [example.com, example.org]")
    return domain_name(value)


def _sorted(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(sorted(names))


def _forwarded(value: Any, validate: ValidatorFunctionWrapHandler) -> dict[int, int]:
    if not isinstance(value, dict):
        raise ValueError("must be a map from the balancer's port to a node port, as in {5432: 30432}")
    if len(value) > MOST_ITEMS:
        raise ValueError(f"has {len(value)} entries, and the limit is {MOST_ITEMS}")
    # Pulumi hands keys over as text, and an error's path should be the same from code.
    entries = [(str(key), "" if item is None else item) for key, item in value.items()]
    if joined := next((key for key, _ in entries if ":" in key), None):
        raise ValueError(f"YAML read {show(joined)} as one key. Put a space after the colon, as in {{5432: 30432}}")
    validate(dict(entries))  # names every bad entry at once
    ports: dict[int, int] = {}
    for key, item in entries:
        ((port, target),) = validate({key: item}).items()
        if ports.setdefault(port, target) != target:
            raise ValueError(f"forwards {port} to both {ports[port]} and {target}. Keep one")
    return dict(sorted(ports.items()))


_Port = Annotated[int, between(1, 65535)]
Domains = Annotated[Many[Domain], BeforeValidator(_lone_domain), AfterValidator(_sorted)]
CertificateNames = Annotated[Many[Text], AfterValidator(_sorted)]
Ports = Annotated[dict[_Port, _Port], WrapValidator(_forwarded)]
ServerType = Annotated[str, BeforeValidator(matching(r"[a-z]{2,5}\d{2,3}", "a server type, such as cpx22", lower=True))]
Location = Annotated[str, Field(json_schema_extra={"examples": [*NETWORK_ZONES]}), one_of(*NETWORK_ZONES)]


class Hetzner(Block):
    model_config = ConfigDict(validate_by_name=False)  # `domains` is no second key for `domain`

    location: Location = "fsn1"
    """Of the balancers, the gateway, and pools that name none: fsn1, nbg1, hel1, ash, hil or sin. It can't change."""
    admin_cidrs: Annotated[Many[Range], AfterValidator(_admin_ranges)]
    """Who may reach SSH and the API. It must hold the public IPv4 address that runs Pulumi."""
    domains: Annotated[Domains, Field(alias="domain")] = ()
    """One or a list. Each gets a certificate, and records for itself and `*`. Without any, 80 and 443 pass through.

    Each domain has its own certificate and records, in its own zone. The balancer picks the certificate by the name
    that the client asks for (SNI). The order doesn't matter, and adding or removing one domain leaves the others as
    they are. `dnsRecords` and `takeOverRecords` apply to all of them.

    Without a domain, the balancer uses the PROXY protocol. It can then check only that the port is open, so new
    connections may fail for up to 3 s when an ingress pod stops.
    """
    zone: Domain | None = None
    """The existing zone at Hetzner DNS, for the domains that it holds. By default each domain's is looked up."""
    certificates: Annotated[CertificateNames, Field(alias="certificate")] = ()
    """The name or id of an existing certificate, or a list of them. Then none is issued, for any domain."""
    dns_records: Switch = True
    """Set to false to point the domains at `ingressAddress` yourself. Records that exist stay as they are.

    Keelyard then forgets the records, and they are yours to change or delete. Remove the setting to hand them back. One
    that points elsewhere by then needs `takeOverRecords`.

    Unless you name a `certificate`, Hetzner still issues one. For that the zone must be in this project, and you must
    delegate the domain to it, or at least `_acme-challenge` under the domain.
    """
    take_over_records: Switch = False
    """Set to true to point the domains' existing A records at the cluster. `destroy` puts them back.

    Keelyard notes each record's addresses and TTL. If another stack made the records, set `dnsRecords: false` there, or
    its next `pulumi up --refresh` takes them back.

    At `pulumi destroy`, or when its domain leaves the file, a record that Keelyard made is deleted, and one that it
    took over gets back what it had. One that has gained other addresses loses only the cluster's, and one that points
    elsewhere is left alone. A step named `-undo` does this with `curl`, so Pulumi shows the record itself as retained.
    """
    ports: Ports = {}
    """TCP ports that the ingress balancer opens to the internet, each with its node port, as in `{5432: 30432}`.

    A node port must be from 30000 to 32767, or within the API server's `service-node-port-range`. The traffic goes to
    the nodes that serve ingress, and kube-proxy passes it on. With `externalTrafficPolicy: Local`, the pod must run on
    one of those nodes. The balancer opens a connection every 3 s as a check, which the app may log.

    Ingress and the other ports keep working while you add or remove one. Pulumi adds before it deletes. So to swap a
    port on a full balancer, or to go to a smaller type, first close ports in a run of its own.
    """
    image: Annotated[str, BeforeValidator(image_name), NEW_MACHINES_COMPARED] = "debian-13"
    """The image of the gateway, and of pools that name none."""
    gateways: Annotated[int, between(1, 2)] = 1
    """1, or 2 so that either may fail. Two need `failoverToken`.

    The second is `NAME-gateway-2`, in another location if the network zone has one. Adding it restarts nothing, but
    every node must be up for that run.

    Each gateway checks the other every second. After three misses and one last try, the survivor takes the floating IP
    and the network's default route, and it keeps them when the other comes back. That cuts open connections, so a
    `pulumi up` may stop and have to be run again. It also needs Hetzner's API: `keelyard status` tells you if a gateway
    can't use that.

    While one is down, `pulumi up` skips it and warns. Before a reboot, resize or rebuild, a gateway hands over to the
    other, and the run stops if it can't.

    Going back to 1 deletes the floating IP. Fetch the kubeconfig again, and revoke the token.
    """
    failover_token: Secret | None = None
    """A second read and write token of the project, as a secret. Only the gateways get it.

    It is in a file that only root can read, and is not in user data, on a node or in Kubernetes. To replace it, set a
    new one, run `pulumi up` with both gateways up, and revoke the old one.
    """
    gateway_type: Annotated[ServerType | None, RESIZED_COMPARED] = None
    """The gateway's server type. By default cpx12, or cpx11 in America."""
    address_rotation: Annotated[int, between(0, 1_000_000)] = 0
    """Change the number to give the gateway a new public address. Every kubeconfig changes with it.

    The gateway is switched off meanwhile, so nodes can't reach the internet, and you can't reach the API. Ingress keeps
    working, and no node restarts. The outputs `kubeconfig`, `sshConfig`, `natAddress` and `apiEndpoint` change. Run
    `pulumi up` in each joined stack.

    Two gateways both get a new address, in turn, and each first hands its work to the other. Their floating IP stays,
    and so does the kubeconfig.

    The old address is given up last, so the account needs room for one more primary IP. `protect` must be off, and
    every node must be up.
    """
    balancer_type: Annotated[str, one_of(*BALANCER_TYPES)] = "lb11"
    """The ingress balancer's type: lb11, lb21 or lb31.

    | type | ingress nodes | certificates | `ports`, with a domain | without one |
    |---|---|---|---|---|
    | `lb11` | 25 | 10 | 4 | 3 |
    | `lb21` | 75 | 25 | 14 | 13 |
    | `lb31` | all | 50 | 29 | 28 |
    """
    network_cidr: Annotated[Network, AfterValidator(_private_sixteen)] = IPv4Network("10.0.0.0/16")
    """The private network, a /16. It can't change."""
    nameservers: Many[Address] = ()
    """The nodes' resolvers. By default Hetzner's own."""

    @property
    def balancer_limits(self) -> BalancerLimits:
        return BALANCER_TYPES[self.balancer_type]

    def named_zone(self, domain: str) -> str | None:
        return self.zone if self.zone and is_within(domain, self.zone) else None

    @property
    def services(self) -> dict[int, str]:
        """Returns the protocol of each of the ingress balancer's ports. HTTPS redirects 80 with no service there."""
        ingress = {443: "https"} if self.domains else {443: "tcp", 80: "tcp"}
        return ingress | dict.fromkeys(self.ports, "tcp")

    @property
    def zone_locations(self) -> list[str]:
        """Returns the locations that the network can span, its own first."""
        others = (name for name, zone in NETWORK_ZONES.items() if zone == NETWORK_ZONES[self.location])
        return [*dict.fromkeys([self.location, *others])]

    def gateway_locations(self, cluster: str) -> dict[str, str]:
        """Returns each gateway's location, by its name. The second has another, if the zone has one."""
        names = (f"{cluster}-gateway", f"{cluster}-gateway-2")[: self.gateways]
        return dict(zip(names, self.zone_locations * 2, strict=False))

    @property
    def gateway_server_type(self) -> str:
        return self.gateway_type or ("cpx11" if self.location in AMERICAN else "cpx12")

    @property
    def default_server_type(self) -> str:
        return "cpx21" if self.location in AMERICAN else "cpx22"

    @property
    def edge_subnet(self) -> IPv4Network:
        """Returns the subnet of the gateways and the balancers."""
        return next(self.network_cidr.subnets(new_prefix=24))

    @property
    def router(self) -> str:
        return str(self.edge_subnet[1])

    @property
    def ingress_address(self) -> str:
        """Returns the ingress balancer's private address, the only one that the nodes' ingress ports accept."""
        return str(self.edge_subnet[4])

    @property
    def node_subnet(self) -> IPv4Network:
        """Returns the network's upper half, which leaves the rest for the user's own subnets."""
        return list(self.network_cidr.subnets())[1]


class StackFields(Block):
    hetzner: Hetzner | None = None
    """Builds the cluster on Hetzner Cloud. The token is `hcloud:token` or `HCLOUD_TOKEN`."""


class Autoscale(Block):
    min: Annotated[int, between(0, MOST_SERVERS)] = 0
    """The fewest servers. `pulumi up` waits until the pool has them."""
    max: Annotated[int, between(1, MOST_SERVERS)]
    """The most servers. There is one more while `pulumi up` replaces one. Lowering it drains and deletes the rest."""

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"has a min of {self.min}, which is above its max of {self.max}. Change one")
        return self


class PoolFields(Block):
    autoscale: Autoscale | None = None
    """Hetzner: in place of `count`. The pool grows for pods that don't fit, and shrinks when nodes are idle.

    Its servers are not changed in place. An edit that concerns them replaces them in turn.
    """
    server_type: Annotated[ServerType | None, RESIZED_COMPARED] = None
    """Hetzner: by default cpx22, or cpx21 in America. `cax` types are ARM."""
    locations: Annotated[Many[Location], NEW_MACHINES_COMPARED] = ()
    """Hetzner: a new node goes to the one of these that has fewest. They must be in one network zone.

    Only the European zone has several. Control planes are counted together, whatever their pool. Within a location, a
    placement group for each ten node numbers spreads a pool over physical hosts.
    """
    image: Annotated[Text | None, NEW_MACHINES_COMPARED] = None
    """Hetzner: an image in place of `hetzner.image`."""


# The kubelet gets its flag as it joins, and the controller passes over a Node that was registered without it.
_AT_JOIN = Reach(
    "It labels only the nodes that join afterwards.",
    "the controller sets up only new nodes, and not {names}. To have it set up all, {renew}.",
    misses=lambda config, pool: config.addons.cloud_controller,
).at("hetzner")


class AddonFields(Block):
    csi: Switch = False
    """Hetzner's volumes, as the default storage class.

    The driver serves only this stack's nodes at Hetzner. It reads the project's token from the Secret
    `kube-system/hcloud`, in pods that run on the control planes.
    """
    cloud_controller: Annotated[Switch, _AT_JOIN] = False
    """Hetzner's cloud controller, without its balancer and route controllers.

    It gives nodes their region and type labels. It can't take over Keelyard's balancer, and a Service of type
    LoadBalancer stays pending and costs nothing. It reads the token as `csi` does, and needs neither the pod network
    nor cluster DNS, so it can start first. It can't be combined with `allowJoin` or a second site.
    """
