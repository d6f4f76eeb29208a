"""Names and addresses on a network, as people type them."""

import re
from collections.abc import Callable
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Interface, IPv4Network, IPv6Address, ip_address, ip_interface
from typing import Annotated, Any
from urllib.parse import urlsplit

import idna
from pydantic import BeforeValidator

from .errors import HOLDS_LOGIN, may_hold_password, show
from .hints import IPV4_ONLY
from .values import T, like, text

TUNNEL_PORT = 51825  # between public hosts. A hub or the user's own VPN may have WireGuard's usual one
PRIVATE_RANGES = [IPv4Network(net) for net in ("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10")]
SPLIT_AT_DOTS = (
    "`pulumi config set --path` splits a name at its dots. Remove it, and write the path as in "
    "'users[\"ann@example.com\"].role'"
)
_LONGEST_MAIL_DOMAIN = 100


def is_address(host: str | None) -> bool:
    return bool(host and host.replace(".", "").isdigit())


def is_private(cidr: IPv4Network) -> bool:
    return any(cidr.subnet_of(private) for private in PRIVATE_RANGES)


def name(value: Any) -> str:
    """Reads a part of a host name: `Dev_1` becomes `dev-1`."""
    tidied = re.sub(r"[_. ]+", "-", text(value).lower())
    if not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?", tidied):
        raise ValueError(f"{show(value)} can't be part of a host name. Use up to 40 letters, digits and inner dashes")
    return tidied


def _dns_name(value: Any) -> str:
    try:
        return idna.encode(text(value).removesuffix("."), uts46=True).decode()
    except UnicodeError:
        raise ValueError(f"{show(value)} is not a host name. Give one such as example.com, with no scheme") from None


def domain_name(value: Any) -> str:
    domain = _dns_name(value)
    if "." not in domain or domain.rpartition(".")[2].isdigit():
        raise ValueError(f"{show(value)} is not a domain. Give one such as example.com")
    return domain


def _person(value: Any) -> str:
    mailbox, at, domain = text(value).lower().rpartition("@")
    if not at:
        return name(value)
    if "." not in domain:
        raise ValueError(f"{show(value)} is not a whole e-mail address. {SPLIT_AT_DOTS}")
    if not re.fullmatch(r"[a-z0-9][-a-z0-9._+']{0,63}", mailbox) or len(domain) > _LONGEST_MAIL_DOMAIN:
        remedy = "Give one such as ann@example.com, with up to 64 letters, digits and ._+-' before the @"
        raise ValueError(f"{show(value)} is not an e-mail address that can name a person. {remedy}")
    return f"{mailbox}@{domain_name(domain)}"


def _parsed(parse: Callable[[str], T], value: Any, complaint: str) -> T:
    try:
        return parse(text(str(value)))
    except ValueError:
        raise ValueError(f"{show(str(value))} {complaint}") from None


def _refuse_ipv6(value: Any) -> None:
    """Finds IPv6 in any form: alone, in a range, in brackets, or beside IPv4 as for a dual stack."""
    found = None
    for word in re.findall(r"[\w:.]+", str(value)):
        with suppress(ValueError):
            found = found or IPv6Address(word)
    if found is not None:
        raise ValueError(f"{found} is IPv6, and {IPV4_ONLY}. Use IPv4 alone")


def _address(value: Any) -> IPv4Address:
    _refuse_ipv6(value)
    return _parsed(IPv4Address, value, "is not an IPv4 address. Give one such as 192.168.1.10")


def _host(value: Any) -> str:
    _refuse_ipv6(value)
    return str(_address(value)) if re.fullmatch(r"[\d.]+", text(value)) else _dns_name(value)


def _certificate_name(value: Any) -> str:
    line = text(value)
    if line.count(":") > 1:
        return str(_parsed(ip_address, line, "is neither a host name nor an address. Give one, with no scheme"))
    return f"*.{_dns_name(line[2:])}" if line.startswith("*.") else _host(line)


def _interface(value: Any) -> IPv4Interface:
    _refuse_ipv6(value)
    return _parsed(IPv4Interface, value, "is not an IPv4 address. Give one such as 192.168.1.11/24")


def _range(value: Any) -> str:
    typed = _parsed(ip_interface, value, "is not an address or range. Give one such as 203.0.113.0/24")
    if typed.ip != typed.network.network_address:
        remedy = f"Write {typed.network} for the range, or {typed.ip} for the one address"
        raise ValueError(f"{typed} is ambiguous. {remedy}")
    return str(typed.network)


def _network(value: Any) -> IPv4Network:
    _refuse_ipv6(value)
    return IPv4Network(_range(value))


def url(value: Any) -> str:
    line = text(value).rstrip("/")
    scheme, _, rest = (line if "://" in line else f"https://{line}").partition("://")
    if "@" in rest.partition("/")[0] or may_hold_password(rest):
        raise ValueError(HOLDS_LOGIN)
    if scheme.lower() not in ("http", "https") or not re.fullmatch(r"[\w.-]+(:\d{1,5})?(/[\w.~:/%+=@-]*)?", rest, re.A):
        remedy = "Give one such as https://example.com/path"
        raise ValueError(f"{show(line)} is not a plain http or https address. {remedy}")
    parts = urlsplit(f"{scheme}://{rest}")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path}"


def _address_range(value: Any) -> str:
    """Returns it as FIRST-LAST, whether it was typed so, as a CIDR or as one address."""
    _refuse_ipv6(value)
    ends = re.split(r"\s*[-\u2013]\s*", text(str(value)))
    if len(ends) == 1:
        network = _network(ends[0])
        return f"{network[0]}-{network[-1]}"
    if len(ends) > 2 or ends[1].count(".") != 3:
        raise ValueError(f"{show(value)} is not a range. Write both ends out, as in 192.168.1.200-192.168.1.220")
    if (first := _address(ends[0])) > (last := _address(ends[1])):
        raise ValueError(f"{first}-{last} ends before it starts. Put the lower address first")
    return f"{first}-{last}"


Name = Annotated[str, BeforeValidator(name)]
PersonName = Annotated[str, BeforeValidator(_person)]
Namespace = Annotated[str, like(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", "a namespace's name, such as shop", lower=True)]
AddressRange = Annotated[str, BeforeValidator(_address_range)]
Domain = Annotated[str, BeforeValidator(domain_name)]
HostName = Annotated[str, BeforeValidator(_host)]
CertificateName = Annotated[str, BeforeValidator(_certificate_name)]
Address = Annotated[IPv4Address, BeforeValidator(_address)]
Interface = Annotated[IPv4Interface, BeforeValidator(_interface)]
Range = Annotated[str, BeforeValidator(_range)]
Network = Annotated[IPv4Network, BeforeValidator(_network)]
Url = Annotated[str, BeforeValidator(url)]
User = Annotated[str, like(r"\w[\w.-]{0,31}", "a user name, such as ops")]
