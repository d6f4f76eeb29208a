"""How each of the provider's types behaves, as data."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Rules:
    required: str
    replaces: str = ""
    unique: tuple[str, ...] = ("name",)  # each entry lists fields that together may occur once
    needs: dict[str, str] = field(default_factory=dict)  # field -> the kind whose id it holds
    named_deletes_first: bool = False  # the bridge's rule for the older half of the provider
    identifier: str = ""
    # The bridge keeps nothing of a failed create in the provider's newer half (pkg/pf/tfbridge/provider_create.go).
    lost_when_half_made: bool = False
    # Its lookup takes any error for "not found" (lookupLoadBalancerServiceID, lookupNetworkRouteID).
    lost_when_unreadable: bool = False
    # "Already attached" and "already defined" count as success (loadbalancer/resource_network.go, resource_target.go).
    accepts_itself: bool = False


RULES = {
    "Network": Rules("ipRange", "ipRange", named_deletes_first=True),
    "NetworkSubnet": Rules(
        "networkId type networkZone ipRange",
        "networkId type networkZone ipRange",
        unique=("networkId ipRange",),
        needs={"networkId": "Network"},
        identifier="{networkId}-{ipRange}",
    ),
    "NetworkRoute": Rules(
        "networkId destination gateway",
        "networkId destination gateway",
        unique=("networkId destination",),
        needs={"networkId": "Network"},
        identifier="{networkId}-{destination}",
        lost_when_unreadable=True,
    ),
    "SshKey": Rules("publicKey", "publicKey", unique=("name", "publicKey")),
    "PrimaryIp": Rules("type location", "type location", lost_when_half_made=True),
    "FloatingIp": Rules("type homeLocation", "type homeLocation", named_deletes_first=True),
    "Volume": Rules("size location", "location", named_deletes_first=True),
    "VolumeAttachment": Rules(
        "volumeId serverId",
        "volumeId serverId",
        unique=("volumeId",),
        needs={"volumeId": "Volume", "serverId": "Server"},
    ),
    "PlacementGroup": Rules("type", named_deletes_first=True),
    "Firewall": Rules("", named_deletes_first=True),
    "Server": Rules(
        "serverType image",
        "image location userData sshKeys",
        needs={"placementGroupId": "PlacementGroup", "firewallIds": "Firewall", "sshKeys": "SshKey"},
        named_deletes_first=True,
    ),
    "LoadBalancer": Rules("loadBalancerType location", "location networkZone", named_deletes_first=True),
    "LoadBalancerNetwork": Rules(
        "loadBalancerId subnetId",
        "loadBalancerId subnetId ip",
        unique=("loadBalancerId",),
        needs={"loadBalancerId": "LoadBalancer", "subnetId": "NetworkSubnet"},
        lost_when_half_made=True,
        accepts_itself=True,
    ),
    "LoadBalancerTarget": Rules(
        "loadBalancerId type labelSelector",
        "loadBalancerId serverId labelSelector ip",
        unique=("loadBalancerId labelSelector",),
        needs={"loadBalancerId": "LoadBalancer"},
        lost_when_half_made=True,  # it gets its id last
        accepts_itself=True,
    ),
    "LoadBalancerService": Rules(
        "loadBalancerId protocol",
        "loadBalancerId protocol listenPort",
        unique=("loadBalancerId listenPort",),
        needs={"loadBalancerId": "LoadBalancer"},
        identifier="{loadBalancerId}__{listenPort}",
        lost_when_unreadable=True,
    ),
    "ManagedCertificate": Rules("domainNames", "domainNames", named_deletes_first=True),
    "ZoneRrset": Rules(
        "zone type records",
        "zone name type",
        unique=("zone name type",),
        identifier="{zone}/{name}/{type}",
        lost_when_half_made=True,
    ),
}
