"""A domain's records."""

from collections.abc import Mapping

import pulumi_hcloud as hcloud
from pulumi import ComponentResource, Input, ResourceOptions

from .common import deletes_first


def record_names(zone: str, domain: str) -> dict[str, str]:
    """As the zone spells them."""
    below = domain.removesuffix(zone).rstrip(".")
    return {"apex": below or "@", "wildcard": f"*.{below}".rstrip(".")}


class DnsRecords(ComponentResource):
    """Points a domain and its wildcard at an address.

    :param zone: An existing zone at Hetzner DNS.
    :param domain: The zone's own name, or a name below it.
    :param address: The IPv4 address of the ingress balancer.
    :param imports: Records that exist and are to be taken over: `record NAME` maps to `ZONE/NAME/A`.
    """

    def __init__(
        self,
        name: str,
        zone: str,
        domain: str,
        address: Input[str],
        opts: ResourceOptions | None = None,
        *,
        imports: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__("keelyard:hetzner:DnsRecords", name, None, opts)
        for part, relative in record_names(zone, domain).items():
            hcloud.ZoneRrset(
                f"{name}-{part}",
                zone=zone,
                name=relative,
                type="A",
                ttl=60,
                records=[hcloud.ZoneRrsetRecordArgs(value=address)],
                opts=deletes_first(self, import_=(imports or {}).get(f"record {relative}")),
            )
        self.register_outputs({"zone": zone, "names": list(record_names(zone, domain).values())})
