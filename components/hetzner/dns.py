"""The domain's records."""

import pulumi_hcloud as hcloud
from pulumi import ComponentResource, Input, ResourceOptions

from .common import deletes_first


class DnsRecords(ComponentResource):
    """Points a domain and its wildcard at an address.

    :param zone: An existing zone at Hetzner DNS.
    :param domain: The zone's own name, or a name below it.
    :param address: The IPv4 address of the ingress balancer.
    """

    def __init__(
        self, name: str, zone: str, domain: str, address: Input[str], opts: ResourceOptions | None = None
    ) -> None:
        super().__init__("keelyard:hetzner:DnsRecords", name, None, opts)
        below = domain.removesuffix(zone).rstrip(".")
        for part, relative in (("apex", below or "@"), ("wildcard", f"*.{below}".rstrip("."))):
            hcloud.ZoneRrset(
                f"{name}-{part}",
                zone=zone,
                name=relative,
                type="A",
                ttl=60,
                records=[hcloud.ZoneRrsetRecordArgs(value=address)],
                opts=deletes_first(self),
            )
        self.register_outputs({})
