"""Each service of a balancer is an HAProxy. Targets and certificates come and go without a restart."""

import socket
from ipaddress import IPv4Network
from pathlib import Path

from ..errors import SandboxError
from ..home import Home, Record
from ..internet import authority
from ..tools import debian
from ..world import daemons, network
from . import catalogue
from .project import Project, network_id

PRIVATE_BRIDGE = "private"
_FALLBACK: Record = {"id": "fallback", "domainNames": ["balancer.invalid"]}


def network_namespace(identifier: object) -> str:
    return f"network-{identifier}"


def converge(home: Home, project: Project, changed: Record) -> None:
    present = changed["id"] in project.items
    if changed["kind"] == "LoadBalancer":
        _connect_publicly(changed, present)
    if changed["kind"] == "LoadBalancerNetwork":
        _connect_privately(project, changed, present)
    if changed["kind"] == "LoadBalancerService" and not present:
        daemons.stop(home, f"service-{changed['id']}")
    for service in project.all("LoadBalancerService"):
        balancer = project.get("LoadBalancer", service["loadBalancerId"])
        limit = catalogue.BALANCER_TYPES[balancer["loadBalancerType"]].targets
        attached = [server for server in project.targets(balancer) if server.get("networks")]
        addresses = {server["networks"][0]["ip"] for server in attached[:limit]}
        _set_targets(_run(home, project, service, limit), addresses)


def _connect_publicly(balancer: Record, present: bool) -> None:
    space = f"balancer-{balancer['id']}"
    if not present:
        network.ip(None, f"link del b{balancer['id']}", f"netns del {space}")
    elif not network.exists(space):
        network.add_namespace(space)
        far_end = f"public address {network.mac('96:00', balancer['ipv4'])} netns {space}"
        network.plug(None, network.PUBLIC_BRIDGE, f"b{balancer['id']}", far_end)
        route = f"route add default via {network.PUBLIC_ROUTER} dev public onlink"
        network.ip(space, f"address add {balancer['ipv4']}/32 dev public", "link set public up", route)


def _connect_privately(project: Project, attachment: Record, present: bool) -> None:
    space = f"balancer-{attachment['loadBalancerId']}"
    network.ip(space, "link del private", check=False)
    if not present:
        return
    cidr = IPv4Network(project.get("Network", network_id(attachment))["ipRange"])
    far_end = f"private address {network.mac('86:00', attachment['ip'])} mtu 1450 netns {space}"
    cable = f"b{attachment['loadBalancerId']}"
    network.plug(network_namespace(network_id(attachment)), PRIVATE_BRIDGE, cable, far_end, isolated=True)
    route = f"route add {cidr} via {cidr[1]} dev private onlink"
    network.ip(space, f"address add {attachment['ip']}/32 dev private", "link set private up", route)
    if not attachment.get("enablePublicInterface", True):
        network.ip(space, "link set public down")


def _certificate(home: Home, record: Record) -> Path:
    pair = home.path / f"certificate-{record['id']}.pem"
    if not pair.exists():
        pair.write_text(authority.issue(record["domainNames"]))
    return pair


def _certificate_list(home: Home, service: Record) -> Path:
    return home.path / f"service-{service['id']}.certificates"


def _configuration(home: Home, service: Record, slots: int) -> list[str]:
    http, check = service.get("http", {}), service["healthCheck"]
    lines = [
        f"global\nnbthread 1\nmaxconn 2000\nstats socket {home.path}/service-{service['id']}.sock level admin",
        "listen service\nretries 0\ntimeout client 1h\ntimeout server 1h",
        f"timeout connect {check['timeout']}s\ntimeout check {check['timeout']}s",
        f"bind :{service['listenPort']}"
        + f" ssl crt-list {_certificate_list(home, service)}" * (service["protocol"] == "https"),
    ]
    if service["protocol"] != "tcp":
        lines += ["mode http\noption forwardfor", f"http-request set-header X-Forwarded-Proto {service['protocol']}"]
    if http.get("redirectHttp"):
        lines += ["bind :80", "http-request redirect scheme https code 301 unless { ssl_fc }"]
    if http.get("stickySessions"):
        lines += [
            f"cookie {http.get('cookieName', 'HCLBSTICKY')} insert indirect dynamic",
            "dynamic-cookie-key sandbox",
        ]
    if check["protocol"] == "http":
        lines.append(f"option httpchk GET {check['http']['path']}")
    options = f"check port {check['port']} inter {check['interval']}s fall {check['retries']} rise {check['retries']}"
    options += " check-ssl verify none" if check.get("http", {}).get("tls") else ""
    options += " send-proxy-v2" if service.get("proxyprotocol") else ""
    return [*lines, f"server-template slot {slots} {network.STRANGER}:{service['destinationPort']} disabled {options}"]


def _run(home: Home, project: Project, service: Record, slots: int) -> Path:
    name, text = f"service-{service['id']}", "\n".join(_configuration(home, service, slots)) + "\n"
    ids, listed = service.get("http", {}).get("certificates", []), _certificate_list(home, service)
    # HAProxy can't drop the first, which is for names that match no other. So that one is nobody's.
    records = [_FALLBACK, *(project.get("ManagedCertificate", id) for id in ids)] if ids else []
    pairs = [str(_certificate(home, record)) for record in records]
    listed.write_text("".join(f"{pair}\n" for pair in pairs))
    (home.path / f"{name}.cfg").write_text(text)
    haproxy = [*debian.command(debian.unpacked("usr/sbin/haproxy")), "-db", "-f", f"{name}.cfg"]
    daemons.keep(home, name, [*network.inside(f"balancer-{service['loadBalancerId']}"), *haproxy], text)
    control = home.path / f"{name}.sock"
    daemons.wait_for(lambda: _ask(control, "show version"), f"HAProxy to start (see {name}.log)")
    if pairs:
        _set_certificates(control, listed, pairs)
    return control


def _ask(control: Path, command: str) -> str:
    with socket.socket(socket.AF_UNIX) as link:
        if link.connect_ex(str(control)):
            return ""
        link.sendall(f"{command}\n".encode())
        return link.makefile().read()


def _set_certificates(control: Path, listed: Path, pairs: list[str]) -> None:
    def loaded() -> set[str]:
        return {
            line.split()[0] for line in _ask(control, f"show ssl crt-list {listed}").splitlines() if line[:1] == "/"
        }

    before, said = loaded(), ""
    for pair in sorted({*pairs} - before):
        load = (f"new ssl cert {pair}", f"set ssl cert {pair} <<\n{Path(pair).read_text()}", f"commit ssl cert {pair}")
        said += "".join(_ask(control, command) for command in (*load, f"add ssl crt-list {listed} {pair}"))
    for pair in sorted(before - {*pairs}):
        said += _ask(control, f"del ssl crt-list {listed} {pair}") + _ask(control, f"del ssl cert {pair}")
    if loaded() != {*pairs}:
        raise SandboxError(f"HAProxy did not take the certificates of {listed.name}: {' '.join(said.split())}")


def _set_targets(control: Path, addresses: set[str]) -> None:
    """A new one starts unhealthy."""
    rows = [line.split() for line in _ask(control, "show servers state").splitlines()[2:] if line]
    in_use = {row[4]: row[3] for row in rows if int(row[6]) % 2 == 0}  # an odd admin state means switched off
    free = [row[3] for row in rows if row[3] not in in_use.values()]
    for address in in_use.keys() - addresses:
        slot = f"service/{in_use[address]}"
        _ask(control, f"set server {slot} state maint; shutdown sessions server {slot}")
    for address, slot in zip(sorted(addresses - in_use.keys()), free, strict=False):
        changes = (f"addr {address}", "state ready", "health down")
        _ask(control, "; ".join(f"set server service/{slot} {change}" for change in changes))
