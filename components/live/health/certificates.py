"""Reports the certificates that nothing of Keelyard's renews: those that visitors see, and people's."""

import datetime as dt
import json
import shlex
from base64 import b64decode
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cryptography import x509

from ..access import Access
from ..membership.api import ApiOverSsh
from .finding import INGRESS, Finding, span

_DAY = 86400
_FAULT = 7 * _DAY
_ADVICE_IF_SERVED = 14 * _DAY  # cert-manager renews one of 45 days with 15 left
_ADVICE_FOR_PEOPLE = 30 * _DAY
_PLACEHOLDERS = ("TRAEFIK DEFAULT CERT", "Ingress Controller Fake Certificate")  # no browser has ever trusted these
_ADMIN = "the admin"


class Served(NamedTuple):
    name: str  # empty for the one that a host without its own gets
    ends: int | None  # None if ingress showed none
    subject: str = ""


async def look(access: Access, api: ApiOverSsh) -> list[Served]:
    """A balancer that ends TLS has the file's domains. Otherwise the Ingresses name the hosts."""
    if not (addresses := [access.ingress_address] if access.ingress_address else access.ingress_nodes):
        return []
    _, said = await api.run("live/health/scripts/served.sh", ADDRESSES=addresses, NAMES=access.domains)
    rows = sorted(line.split("\t", 2) for line in said.splitlines())
    return [Served(name, int(ends) if ends else None, subject) for name, ends, subject in rows]


def _ending(subject: str, ends: float, now: dt.datetime, advice_from: int, remedy: str) -> Iterator[Finding]:
    if (left := ends - now.timestamp()) < advice_from:
        found = f"It expires in {span(left)}." if left > 0 else f"It expired {span(-left)} ago."
        yield Finding(subject, found, remedy, is_wrong=left < _FAULT, topic="expiry", sources=(INGRESS,))


def of_served(access: Access, served: Sequence[Served], now: dt.datetime) -> Iterator[Finding]:
    names: dict[tuple[int, str], list[str]] = defaultdict(list)  # by certificate
    for name, ends, subject in served:
        if ends is not None and not any(placeholder in subject for placeholder in _PLACEHOLDERS):
            names[ends, subject].append(name)
    for (ends, _), (first, *_) in names.items():
        if access.domains:
            remedy = "See in Hetzner's console why it was not renewed, or name a new one in hetzner.certificate."
        elif first:
            remedy = "Renew the Secret that its Ingress names. With cert-manager, see `kubectl get certificates -A`."
        else:
            remedy = "Give ingress.defaultCertificate a new one, and run `pulumi up`."
        subject = f"Certificate of {first}" if first else "Default certificate"
        yield from _ending(subject, ends, now, _ADVICE_IF_SERVED, remedy)


def of_unread(served: Sequence[Served]) -> Iterator[Finding]:
    if unread := [one.name or "other hosts" for one in served if one.ends is None]:
        found = f"It showed no certificate for {', '.join(unread[:3])}, so that was not checked."
        yield Finding(INGRESS, found, "Look again with `keelyard status`.", is_wrong=False, topic="certificates")


def expiries(access: Access) -> dict[str, float]:
    """Returns when each kubeconfig stops working."""
    found = dict(access.expiries)
    for person, kubeconfig in {_ADMIN: access.kubeconfig, **access.users}.items():
        if kubeconfig:
            pem = b64decode(json.loads(kubeconfig)["users"][0]["user"]["client-certificate-data"])
            found[person] = x509.load_pem_x509_certificate(pem).not_valid_after_utc.timestamp()
    return found


def _how_to_renew(person: str) -> str:
    if person == _ADMIN:
        return "It ends with the cluster's CA. Give kubernetes.caRotation a new number, and run `pulumi up`."
    return (
        f"Under keelyard:users, give {person} a later `expires`, or a new `rotation` if there is no date. Run `pulumi "
        f"up`, and hand out `keelyard kubeconfig {shlex.quote(person)}`. If it is meant to end, remove the name."
    )


def of_people(access: Access, now: dt.datetime) -> Iterator[Finding]:
    for person, ends in expiries(access).items():
        found = _ending(f"Kubeconfig of {person}", ends, now, _ADVICE_FOR_PEOPLE, _how_to_renew(person))
        yield from (replace(finding, sources=()) for finding in found)
