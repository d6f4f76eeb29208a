"""The `kubernetes.kubeProxy` block: the fields of KubeProxyConfiguration that are safe to set for all nodes."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator

from .addresses import Range
from .block import Block
from .values import Many, Map, Switch, Text, between, matching, one_of

_Duration = Annotated[
    str, BeforeValidator(matching(r"(\d{1,9}(ms|s|m|h))+", "a time with its unit, such as 30s", lower=True))
]
_Count = Annotated[int, between(0, 2**31 - 1)]


class _Rules(Block):
    masquerade_all: Switch | None = None
    """Gives all traffic to a Service the node's address as its source."""
    sync_period: _Duration | None = None
    """How often all rules are written again."""
    min_sync_period: _Duration | None = None
    """The least time between two writes."""


class Iptables(_Rules):
    localhost_node_ports: Switch | None = None
    """Whether NodePorts answer on 127.0.0.1."""


class Nftables(_Rules):
    pass


class Conntrack(Block):
    max_per_core: _Count | None = None
    """Tracked connections for each core. 0 leaves the kernel's limit alone."""
    min: _Count | None = None
    """Tracked connections, at the least."""
    tcp_established_timeout: _Duration | None = None
    """How long an idle connection is remembered."""
    tcp_close_wait_timeout: _Duration | None = None
    """How long a half-closed connection is remembered."""
    tcp_be_liberal: Switch | None = None
    """Accepts packets outside the TCP window."""
    udp_timeout: _Duration | None = None
    """How long an unanswered UDP flow is remembered."""
    udp_stream_timeout: _Duration | None = None
    """How long an answered UDP flow is remembered."""


class KubeProxy(Block):
    mode: Annotated[Literal["iptables", "nftables"], one_of("iptables", "nftables")] | None = None
    """`iptables`, as without it, or `nftables`."""
    node_port_addresses: Many[Range] = ()
    """Only a node's addresses in these ranges answer on NodePorts."""
    feature_gates: Map[Text, Switch] = {}
    """kube-proxy's feature gates."""
    conntrack: Conntrack = Conntrack()
    """The kernel's table of connections."""
    iptables: Iptables = Iptables()
    """For the mode `iptables`."""
    nftables: Nftables = Nftables()
    """For the mode `nftables`."""

    def given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_defaults=True)
