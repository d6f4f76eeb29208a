"""The blocks about who reaches the cluster, and how."""

from typing import Annotated, Any, Literal, Self

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from pydantic import model_validator

from .addresses import SPLIT_AT_DOTS, Address, AddressRange, HostName, Name, Namespace, Network
from .block import Block, fold
from .keys import Certificates, PrivateKey, PublicKey
from .pools import Port
from .reach import Reach
from .values import Counter, Day, Many, Map, Seconds, Switch, between, items, like, one_of

_ONLY_HOSTS = Reach(
    "Other machines have the stack's own key.",
    "this key is only for existing hosts, and nothing changes on {names}. To log in there with a key of yours, add "
    "its public half to ssh.authorizedKeys.",
    misses=lambda config, pool: config.ssh.private_key and not any(one.hosts for one in config.pools.values()),
)


class Ssh(Block):
    private_key: Annotated[PrivateKey | None, _ONLY_HOSTS] = None
    """The key that existing hosts accept, as a secret and without a passphrase.

    Keelyard hands the hosts over to a new one, and that also does what a new `rotation` does. It changes no key on a
    jump host, so add the new one there first.
    """
    authorized_keys: Many[PublicKey] = ()
    """Admins' own public keys, for every machine. Removing one takes it away.

    They go into the first of the login user's key files that sshd reads and that is no link. If there is no such file,
    the run stops.
    """
    rotation: Counter = 0
    """Any new number replaces the stack's own SSH key, and the host keys that it made.

    No machine restarts. The old key's open sessions are ended. A machine that is down stops the run, and the old key
    works until it is back or has left the file.
    """


class Admin(Block):
    rotation: Counter = 0
    """Change the number to get a new kubeconfig and shut out the old one."""


class Watcher(Block):
    rotation: Counter
    """Any number turns it on. Change the number to get a new credential and shut out the old one.

    A machine that is down keeps the old key until a `pulumi up` reaches it.
    """


def _has_part_of_address(block: Any) -> bool:
    return isinstance(block, dict) and any("@" in str(key) or _has_part_of_address(block[key]) for key in block)


class Person(Block):
    role: Annotated[Literal["view", "edit", "admin"], one_of("view", "edit", "admin", viewer="view", editor="edit")]
    """`view`, `edit` or `admin`. Without `namespaces`, each may also list the Nodes."""
    namespaces: Many[Namespace] | None = None
    """Where the role holds. Without this, everywhere. The person's kubeconfig starts in the first.

    Keelyard makes a namespace that is missing, and never deletes it. If you delete it and make it again, run `keelyard
    repair` to let the person back in.
    """
    rotation: Counter = 0
    """Change the number to give the person a new kubeconfig, and shut out the old one."""
    expires: Day | None = None
    """The kubeconfig's last day in UTC, such as `2027-06-30`. Without this, a new one lasts a year.

    Any change gives the person a new kubeconfig, and shuts out the old one. A date that has passed may stay in the
    file, until the person is to get a new kubeconfig.
    """

    @model_validator(mode="before")
    @classmethod
    def _refuse_split_address(cls, block: Any) -> Any:
        if _has_part_of_address(block):
            raise ValueError(f"holds a part of an e-mail address as a key. {SPLIT_AT_DOTS}")
        return block

    @model_validator(mode="before")
    @classmethod
    def _refuse_empty_namespaces(cls, block: Any) -> Any:
        """Refuses an emptied list. Read as "not set", it would give the role in every namespace."""
        if isinstance(block, dict) and any(fold(key) == "namespaces" and not items(block[key]) for key in block):
            raise ValueError("has an empty list of namespaces. Name some, or remove the key to mean all")
        return block


class LoadBalancer(Block):
    addresses: Many[AddressRange] = ()
    """Free addresses on the nodes' LAN, as ranges such as `192.168.1.200-192.168.1.220`, or CIDRs.

    MetalLB gives each Service one of them, in layer 2 mode. One node answers for it, and another takes over within
    seconds if that node dies. The nodes must reach each other on port 7946, TCP and UDP.

    The preview refuses a range that holds a node's address or a virtual address. It can't see your router, its DHCP
    range or a joined stack's nodes, so keep clear of those yourself. If you remove the setting, Services still show
    their addresses, but those no longer answer.
    """


class ApiEndpoint(Block):
    virtual_ip: Address | None = None
    """A free address on the control planes' LAN, which keepalived moves between them. It can't change."""
    host: HostName | None = None
    """Your own balancer, which forwards to port 6443 of the control planes. It can't change."""
    port: Port = 6443
    """Your balancer's port."""


class TlsPair(Block):
    certificate: Certificates
    """The certificate and its chain, in PEM."""
    key: PrivateKey
    """Its key, as a secret."""

    @model_validator(mode="after")
    def _belong_together(self) -> Self:
        key = serialization.load_pem_private_key(self.key.get_secret_value().encode(), None)
        if x509.load_pem_x509_certificate(self.certificate.encode()).public_key() != key.public_key():
            remedy = "Put the server's own certificate first, and give its key"
            raise ValueError(f"the key is not the certificate's. {remedy}")
        return self


class Ingress(Block):
    controller: Annotated[
        Literal["nginx", "traefik", "none"],
        one_of("nginx", "traefik", "none", ingressnginx="nginx", false="none", off="none"),
    ] = "traefik"
    """`traefik`, `nginx` or `none`. Both serve Ingresses of the class `nginx`, and Traefik also `traefik`.

    Either runs as a DaemonSet on the nodes' own network, in the namespace `ingress-nginx`. An Ingress without a class
    gets the class `nginx`. Its status shows the balancer's address on Hetzner. On a LAN, Traefik shows `virtualIp` if
    there is one, and ingress-nginx shows the nodes' addresses.

    Traefik ignores nginx's annotations on an Ingress of the class `traefik`. For its own annotations, the entry points
    are `http` and `https`, and there are no `@kubernetescrd` middlewares. It reads Ingresses from the API, and waits up
    to two minutes for that as it starts. If the API is down for longer, a Traefik that has restarted reports itself
    healthy and answers 404.

    ingress-nginx refuses a body over 1 MB, unless the Ingress has the annotation
    `nginx.ingress.kubernetes.io/proxy-body-size`. Traefik has no such limit.

    Behind Hetzner's HTTPS balancer, the two differ like this:

    | | ingress-nginx | Traefik |
    |---|---|---|
    | `whitelist-source-range` tests | the client's address | the client's address |
    | `limit-rps` and `limit-connections` count | each client | all clients as one, as it sees only the balancer |
    | a client's `X-Forwarded-Host` | is replaced by the `Host` | is dropped, so apps must read `Host` |
    | a client's `X-Real-IP` | is replaced by its address | is dropped, so apps must read `X-Forwarded-For` |
    | `X-Forwarded-For` at the app | the client's address | what the client sent, its address, and the balancer's |

    Traefik also drops a client's `X-Forwarded-Prefix`, `-Uri`, `-Method` and `-Tls-Client-Cert`. Both trust
    `X-Forwarded-Proto` and `-Port` as they come from the balancer. With a CDN in front, apps see the CDN as the client.
    Off Hetzner, both ignore forwarded headers.
    """
    gateway_api: Switch = False
    """With Traefik: installs Gateway API, and the Gateway `ingress-nginx/keelyard` for routes to attach to.

    That Gateway listens on port 80, which is all that Hetzner's HTTPS balancer needs. With `defaultCertificate` it
    listens on 443 too. For other certificates, make a Gateway of your own with the class `traefik`, on port 443. If you
    turn this off, the CRDs and your routes stay, and nothing serves them.
    """
    virtual_ip: Address | None = None
    """Off Hetzner: a free address on the LAN, which follows a healthy ingress node."""
    timeout: Seconds = 300
    """How long a request or a WebSocket may be silent, such as `5m`. With Traefik, also how long an upload may take.

    Hetzner's HTTPS balancer gets the same value, and accepts only 30 seconds to 5 minutes.
    """
    default_certificate: TlsPair | None = None
    """Served for hosts that have no certificate of their own."""


class Wireguard(Block):
    rotation: Counter = 0
    """Change the number to give every link new keys.

    The links are cut for some seconds. New keys and a new `hub` each need a run in which no node leaves. The tunnels
    between public hosts get new keys too. No earlier copy of the state can tell the new keys.
    """
    mtu: Annotated[int, between(1280, 1420)] = 1400
    """The tunnel's MTU. Set it at least 60 below your line's.

    The default fits any line that carries 1460 bytes, as DSL does. Pods keep their MTU: their TCP segments are cut to
    fit, and other large packets travel in fragments. It also applies to the tunnels between public hosts.
    """
    hub: HostName | None = None
    """Without a `hetzner` block: the node that all other sites can reach, on UDP port 51820."""
    hub_address: HostName | None = None
    """The hub's public address, if that is not its own."""
    joined_networks: Map[Name, Many[Network]] = {}
    """By site, the addresses or ranges that the nodes of joined stacks may have.

    Once a cluster has several sites, a joined stack on the founding site's LAN needs an entry too, under that site's
    name. When you remove an entry, the hub shuts those addresses out.
    """


class Join(Block):
    stack: Annotated[str, like(r"[\w.-]+(/[\w.-]+){0,2}", "a stack's name, as in org/keelyard/main")]
    """The stack whose cluster these pools join. It must set `allowJoin`."""
    site: Name | None = None
    """If the pools are on another network: its name in that stack's `wireguard.joinedNetworks`. It can't change."""
