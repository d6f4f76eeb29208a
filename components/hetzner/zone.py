"""Whether a domain's zone can take the records and vouch for the certificate."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pulumi

from ..config import ConfigError, Problem
from .account import Account, Unreachable
from .dns import NO_ORIGINAL, Original, original_of, record_names
from .inventory import Inventory
from .settings import Hetzner
from .values import is_within

_PATH = "hetzner.domain"
_UNDELEGATED = ("invalid", "lame", "unregistered")


@dataclass
class Takeover:
    """The records of one domain that exist at Hetzner and are not Keelyard's own making."""

    originals: dict[str, Original]  # by their names in the zone
    imports: dict[str, str] = field(default_factory=dict)  # the ids of those that the state lacks


def still_there(account: Account, records: Mapping[str, Mapping[str, Any]]) -> dict[str, Mapping[str, Any]]:
    """Leaves out the saved records that Hetzner no longer has, as `up --refresh` would make them again."""
    found = {}
    for name, record in records.items():
        try:
            if not account.every("/zones", name=record["zone"]):
                continue
            rrsets = account.every(f"/zones/{record['zone']}/rrsets", name=record["name"])
            if not any(rrset["type"] == "A" for rrset in rrsets):
                continue
        except Unreachable:
            pass  # it may be there, so it must not be deleted
        found[name] = record
    return found


def find_zone(account: Account, settings: Hetzner, domain: str, inventory: Inventory) -> str:
    """The name of the zone for the records. Without the API, that takes the state, the file or a guess."""
    named = settings.named_zone(domain)
    try:
        return str(account.zone(named or domain)["name"])
    except Unreachable as why:
        known = next((zone for zone in inventory.zones() if is_within(domain, zone)), named)
        guess = known or ".".join(domain.split(".")[-2:])
        if not pulumi.runtime.is_dry_run() and not known and guess != domain:
            remedy = "Try again" if settings.zone else "Try again, or name it"
            raise ConfigError([Problem("hetzner.zone", f"can't be looked up for {domain}: {why}. {remedy}")]) from None
        pulumi.log.warn(f"{why}, so the zone is taken to be {guess}.")
        return guess


def problems(
    account: Account, settings: Hetzner, domain: str, inventory: Inventory, takeover: Takeover
) -> Iterator[Problem]:
    """Only what is about to be made is refused. Records to take over are added to `takeover`."""
    if settings.dns_records and not shutil.which("curl"):
        yield Problem("curl", "is not on PATH, and `pulumi destroy` needs it for the DNS records. Install it")
    issued = any(domain in made["domainNames"] for made in inventory.labelled("ManagedCertificate").values())
    will_issue = not settings.certificates and not issued
    if not will_issue and not settings.dns_records:
        return
    zone = account.zone(settings.named_zone(domain) or domain)
    made = {(rrset["zone"], rrset["name"]) for rrset in inventory.records(domain)}
    names = record_names(zone["name"], domain).values() if settings.dns_records else ()
    new = [name for name in names if (zone["name"], name) not in made]
    if zone["mode"] != "primary" and (new or will_issue):
        remedy = "Set hetzner.certificate to one of your own, and hetzner.dnsRecords to false"
        yield Problem(_PATH, f"{zone['name']} is a secondary zone, in which Hetzner can make no records. {remedy}")
        return
    yield from _delegation(zone, settings, domain, will_issue=will_issue)
    balancer = inventory.labelled("LoadBalancer").get(f"{inventory.cluster}-ingress", {})
    for name in new:
        rrsets = account.every(f"/zones/{zone['name']}/rrsets", name=name)
        yield from _taken(zone["name"], name, rrsets, settings, balancer.get("ipv4"), takeover)


def _delegation(zone: Mapping[str, Any], settings: Hetzner, domain: str, *, will_issue: bool) -> Iterator[Problem]:
    servers = zone["authoritative_nameservers"]
    if (status := servers.get("delegation_status")) not in _UNDELEGATED:
        return
    found = f"{zone['name']} is not delegated to Hetzner, whose last check found it {status}"
    remedy = f"Give your registrar the name servers {', '.join(name.rstrip('.') for name in servers['assigned'])}"
    if not settings.dns_records:
        challenge = f"_acme-challenge.{domain}"
        pulumi.log.warn(f"{found}. No certificate can be issued unless {challenge} is, by NS records of its own.")
    elif will_issue:
        yield Problem(_PATH, f"{found}, so no certificate can be issued. {remedy}, and wait until its console agrees")
    else:
        pulumi.log.warn(f"{found}, so the world may not see its records. {remedy}.")


def _taken(
    zone: str,
    name: str,
    rrsets: Sequence[Mapping[str, Any]],
    settings: Hetzner,
    own_address: str | None,
    takeover: Takeover,
) -> Iterator[Problem]:
    host, elsewhere = f"{name}.{zone}".removeprefix("@."), "set hetzner.dnsRecords to false"
    if not any(rrset["type"] == "A" for rrset in rrsets):
        takeover.originals[name] = NO_ORIGINAL
    for rrset in rrsets:
        values = ", ".join(record["value"] for record in rrset["records"])
        if rrset["type"] == "AAAA":
            pulumi.log.warn(f"{host} has an AAAA record ({values}), so IPv6 clients will not reach this cluster.")
        elif rrset["type"] == "CNAME":
            found = f"{host} has a CNAME record ({values}), beside which there can be no A record"
            yield Problem(_PATH, f"{found}. Make it an A record and set hetzner.takeOverRecords, or {elsewhere}")
        elif rrset["type"] != "A":
            continue
        elif values != own_address and not settings.take_over_records:
            remedy = (
                f"Set hetzner.takeOverRecords to true to point it at this cluster, use another domain, or {elsewhere}"
            )
            yield Problem(_PATH, f"{host} has an A record already ({values}). {remedy}")
        elif rrset["protection"]["change"]:
            yield Problem(_PATH, f"the A record of {host} is protected. Lift that in Hetzner's console, or {elsewhere}")
        else:
            takeover.imports[f"record {name}"] = f"{zone}/{name}/A"
            if values != own_address:  # otherwise it is ours, forgotten or from a create that failed halfway
                takeover.originals[name] = original_of(rrset)
                effect = "It will point at this cluster, and is put back when the cluster or the domain goes"
                pulumi.log.info(f"Take over: the A record of {host} (now {values}). {effect}.")
