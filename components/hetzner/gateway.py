"""Makes the servers that have a public address, and the steps that set them up, resize and reboot them."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import pulumi_hcloud as hcloud
from pulumi import ComponentResource, Output, Resource, ResourceHookBinding, ResourceOptions

from ..engine import resizing
from ..engine.login import Login
from ..engine.private import without_dependencies
from ..engine.site import LINK_PORT, Hub, Named
from ..engine.step import Call, Command, IfDown, Script, Step
from ..history.describe import about
from ..ssh import script
from ..ssh.client import Say, Unreachable
from . import first_boot
from .network import PrivateNetwork
from .project import Project, deletes_first, numeric_id


def _restart_script(name: str, token: str = "", **data: str) -> Script:
    """Returns `reboot`, `power-off` or `resume`. One of two gateways first hands its work to the other."""
    files = [*script.shared("next-boot", "reboot"), f"hetzner/scripts/{name}-gateway.sh"]
    return Script(name, files, {"REBOOT": token, **data}, [token])


def _leaving_addresses(project: Project) -> dict[str, str]:
    """Returns the public address that each gateway has now, if this run gives it another."""
    made, servers = project.saved.labelled("PrimaryIp"), project.saved.servers
    wanted = zip(project.settings.gateway_locations(project.cluster), project.primary_ips, strict=True)
    return {
        name: servers[name].get("ipv4Address", "")
        for name, ip in wanted
        if name in servers and servers[name].get("ipv4Address", "") != made.get(ip, {}).get("ipAddress")
    }


def _if_down(project: Project) -> IfDown:
    # A new address restarts a server, so one that doesn't answer then is not down.
    if _leaving_addresses(project) or project.primary_ips.keys() - project.saved.labelled("PrimaryIp").keys():
        return IfDown.FAIL
    if not project.has_api_balancer:  # no control plane is behind it
        return IfDown.SKIP
    return IfDown.SKIP_ONE_OF_TWO if project.has_two_gateways else IfDown.FAIL


class Gateway(ComponentResource):
    """Gives the nodes NAT, and admins a jump host and a way to the API. Only `adminCidrs` may reach it.

    With `gateways: 2` it is two servers. `login` leads to whichever of them serves, and `hubs` has each.
    """

    def __init__(
        self, project: Project, network: PrivateNetwork, ssh_key: hcloud.SshKey, opts: ResourceOptions
    ) -> None:
        self._prefix = f"{project.request.name}-gateway"
        super().__init__("keelyard:hetzner:Gateway", self._prefix, None, opts)
        self._project, self._network, self._ssh_key = project, network, ssh_key
        self._firewall = self._make_firewall()
        self._floating = self._make_floating_ip() if project.has_two_gateways else None
        keys = project.request.keys
        key_name = f"{project.cluster}-gateway"  # for both, as the floating address leads to either
        host_key = keys.host_key(key_name)
        self.hubs: list[Hub] = []
        before: list[Resource] = []
        for index, name in enumerate(project.settings.gateway_locations(project.cluster)):
            public = self._make_primary_ip(index)
            login = keys.login(name, public.ip_address, key_name)
            # A change may restart a server that exists, so the second waits until the first is back.
            server = self._make_server(index, login, public, before if name in project.saved.servers else [])
            if index == 0:
                before = [self._make_route(server)]
            call = first_boot.set_up(project, server, login, host_key, self._setup_script(index, server, public))
            step = Step("setup", call, _if_down(project), has_own_ledger=project.has_two_gateways)
            after = [server, self._firewall, *before]
            set_up = project.request.steps.declare(step, self, Named(name, server.id), after)
            self.ready = self._resize(login, network.gateway_addresses[index], set_up)
            before = [self.ready]
            self.hubs.append(Hub(login, server.id, [self.ready], step.if_down))
        self.login = self.hubs[0].login
        if self._floating:
            # Not before a gateway holds it, or a run that fails would leave outputs and logins that lead nowhere.
            held = without_dependencies(Output.all(self._floating.ip_address, self.ready.urn)[0])
            self.login = replace(self.login, alias=f"{project.cluster}-gateways", host=held)
        self.register_outputs({"address": self.login.host})

    def _make_firewall(self) -> hcloud.Firewall:
        project = self._project
        admins = list(project.settings.admin_cidrs)
        ports = [("tcp", "22", admins), ("tcp", "6443", admins)]
        # It is open to all, as a home's address may change. WireGuard answers only known keys.
        if project.request.edit.has_used("links"):
            ports.append(("udp", str(LINK_PORT), ["0.0.0.0/0"]))
        rules = [
            hcloud.FirewallRuleArgs(direction="in", protocol=protocol, port=port, source_ips=sources)
            for protocol, port, sources in ports
        ]
        name = f"{project.cluster}-gateway"
        options = ResourceOptions(parent=self)
        return hcloud.Firewall(self._prefix, name=name, rules=rules, labels=project.labels(), opts=options)

    def _make_floating_ip(self) -> hcloud.FloatingIp:
        """Names no server. The gateways assign it, so a refresh after a failover finds nothing to undo."""
        project = self._project
        return hcloud.FloatingIp(
            self._prefix,
            name=f"{project.cluster}-gateways",
            type="ipv4",
            home_location=project.settings.location,
            labels=project.labels(),
            delete_protection=project.config.protect,
            opts=ResourceOptions(parent=self),
        )

    def _make_primary_ip(self, index: int) -> hcloud.PrimaryIp:
        """Makes an address that outlives its server, so that replacing the server changes no kubeconfig.

        A rotation makes another resource. The old one then goes last, so Hetzner can't hand the same address out again.
        """
        project = self._project
        name = list(project.primary_ips)[index]
        return hcloud.PrimaryIp(
            self._prefix + name.removeprefix(f"{project.cluster}-gateway"),
            name=name,
            type="ipv4",
            location=project.primary_ips[name],
            auto_delete=False,
            labels=project.labels(),
            delete_protection=project.config.protect,
            opts=deletes_first(self, import_=project.imports.get(f"address {name}")),
        )

    def _hand_over(self, login: Login) -> ResourceHookBinding | None:
        """Has the other gateway serve before this one gets a new address, for which the provider cuts its power.

        It is the server's hook and no step, so that it runs again before each try.
        """
        project = self._project
        address = _leaving_addresses(project).get(login.alias)
        if not address or not project.has_two_gateways:
            return None

        async def work(say: Say) -> None:
            with suppress(Unreachable):  # then the other serves already
                hand_over = Script("hand-over", script.shared("reboot", "step-aside"))
                await hand_over.run(replace(login, host=address), say, patience=15)

        return project.request.steps.hook(login.alias, work, create=False)

    def _make_server(
        self, index: int, login: Login, public: hcloud.PrimaryIp, after: Sequence[Resource]
    ) -> hcloud.Server:
        project, name = self._project, login.alias
        address = self._network.gateway_addresses[index]
        failover = {"failover": "true"} if project.has_two_gateways else {}
        server = first_boot.make_server(
            project,
            name,
            address,
            parent=self,
            after=after,
            hooks=self._hand_over(login),
            ssh_keys=[self._ssh_key.id],
            public_nets=[hcloud.ServerPublicNetArgs(ipv4_enabled=True, ipv4=numeric_id(public), ipv6_enabled=False)],
            networks=[hcloud.ServerNetworkArgs(subnet_id=self._network.edge.id, ip=address)],
            firewall_ids=[numeric_id(self._firewall)],
            labels=project.labels(role="gateway", **failover),
        )
        first_boot.warn_of_old_image(project, name, server, "To renew it, name it in maintenance.rebuild.")
        return server

    def _make_route(self, first: hcloud.Server) -> Resource:
        """Makes the network's default route, which two gateways move by themselves.

        When two become one it is recreated, after the first server's labels have told the second to leave it alone.
        """
        project = self._project
        after: list[Resource] = [self._network.edge]
        if had_two := bool(project.saved.labelled("FloatingIp")):
            after.append(first)
        options = deletes_first(self, *after, import_=project.imports.get("route"))
        if project.has_two_gateways:
            options.ignore_changes = ["gateway"]
            options.replacement_trigger = "two"
        elif had_two:
            options.replacement_trigger = "one"
        return hcloud.NetworkRoute(
            self._prefix,
            network_id=numeric_id(self._network.network),
            destination="0.0.0.0/0",
            gateway=self._network.gateway_addresses[0],
            opts=options,
        )

    def _setup_script(self, index: int, server: hcloud.Server, public: hcloud.PrimaryIp) -> Script:
        config, settings, network = self._project.config, self._project.settings, self._network
        address = network.gateway_addresses[index]
        card = {"ADDRESS": address, "ROUTER": network.router, "NETWORK": str(settings.network_cidr)}
        data = {
            "ADMIN_KEYS": config.ssh.authorized_keys,
            "SECURITY_UPDATES": config.maintenance.security_updates,
            **card,
            "ADDRESS_PROGRAM": script.Program("hetzner/scripts/keep-address.sh", card),
            "API_ADDRESS": network.api_address,
            "EDGE": str(settings.edge_subnet),
            **self._failover_data(index, server),
        }
        files = first_boot.setup_scripts("failover", "gateway")
        # A new address restarts the server. The script then runs again, so that all else waits until it is back.
        return Script("setup", files, data, [public.ip_address], seconds=900, secret=self._project.has_two_gateways)

    def _failover_data(self, index: int, server: hcloud.Server) -> dict[str, Any]:
        token = self._project.settings.failover_token
        if not self._floating or not token:
            return {"FAILOVER_SETTINGS": "", "FAILOVER_PROGRAM": ""}
        settings = {
            "token": token.get_secret_value(),
            "cluster": self._project.cluster,
            "isFirst": index == 0,
            "server": server.id,
            "network": self._network.network.id,
            "floatingId": self._floating.id,
            "floatingAddress": self._floating.ip_address,
            "address": self._network.gateway_addresses[index],
            "peer": self._network.gateway_addresses[1 - index],
        }
        return {
            "FAILOVER_SETTINGS": Output.from_input(settings).apply(lambda known: json.dumps(known, sort_keys=True)),
            "FAILOVER_PROGRAM": script.source("hetzner/scripts/failover.py"),
        }

    def _resize(self, login: Login, address: str, setup: Resource) -> Resource:
        """Returns the step that resizes a gateway, or `setup` for one that has never needed it."""
        request, name = self._project.request, login.alias
        hardware = self._project.hardware.get(name)
        if not (number := resizing.resize_number(request, name, hardware, self)):
            return setup
        if hardware and hardware.changes:
            away = "Unless there are two, the API and SSH are away meanwhile"
            request.say(about("Resize", [name], f", {hardware.changes}. {away}."))

        async def work(say: Say) -> None:
            if hardware:
                power_off = _restart_script("power-off")
                await resizing.resize(name, hardware, lambda: power_off.run(login, say, patience=0), say)
            await _restart_script("resume", ADDRESS=address).run(login, say, patience=600)

        return request.steps.declare(Step("resize", Call(work, number, once=True), subject=name), self, after=[setup])

    def reboot(self, token: str, after: Sequence[Resource]) -> Resource:
        """Declares the steps that reboot the gateways in turn, and returns the last."""
        for hub, address in zip(self.hubs, self._network.gateway_addresses, strict=False):
            for one in (_restart_script("reboot", token), _restart_script("resume", token, ADDRESS=address)):
                step = Step(one.name, Command(hub.login, one), subject=hub.name)
                after = [self._project.request.steps.declare(step, self, after=after)]
        return after[0]
