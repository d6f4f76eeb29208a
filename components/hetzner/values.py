"""The ingress balancer's domains, certificates and ports, as people type them."""

import re
from typing import Annotated, Any

import pulumi
from pydantic import AfterValidator, BeforeValidator, ValidatorFunctionWrapHandler, WrapValidator

from ..config.addresses import Domain, domain_name
from ..config.errors import show
from ..config.values import MOST_ITEMS, Many, Text, between, text

INGRESS_PORTS = (80, 443)


def is_within(name: str, domain: str) -> bool:
    return f".{name}".endswith(f".{domain}")


def first(names: tuple[str, ...], attribute: str) -> str | None:
    """For the attributes that programs read as one text."""
    if len(names) > 1:
        found = f"This program reads config.hetzner.{attribute}, which is only {names[0]}, the first in the alphabet"
        pulumi.log.warn(f"{found}. Read config.hetzner.{attribute}s for all {len(names)}.")
    return names[0] if names else None


def _lone_domain(value: Any) -> Any:
    """Read before it becomes a list of one, so that its error has no `[0]`."""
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
