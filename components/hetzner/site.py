"""Puts the parts together."""

from typing import Any, Literal

import pulumi_hcloud as hcloud
from pulumi import Alias, ComponentResource, Output, ResourceOptions

from ..digest import digest
from ..engine.site import CloudSecret, Endpoint, IngressFront, Request, Site
from ..history import migrate
from .account import Account
from .balancers import ApiBalancer, IngressBalancer
from .dns import DnsRecords, ForgottenRecords
from .gateway import Gateway
from .network import PrivateNetwork
from .project import Project, Supplies
from .saved import domain_of
from .servers import Servers
from .survey import survey


def _build_front(project: Project, network: PrivateNetwork, opts: ResourceOptions) -> IngressFront:
    """Makes the ingress balancer, and the records that point at it."""
    settings, name = project.settings, project.request.name
    ingress = IngressBalancer(project, network, opts)
    older = migrate.records_named_without_domain(project.request.saved, name)
    older_domains = {domain_of(record["zone"], record["name"]) for record in older.values()}
    for domain, zone in project.zones.items():
        aliases = [Alias(name=f"{name}-dns")] if domain in older_domains else []
        # A record that is taken over must not lead to the balancer before its certificate is there.
        options = ResourceOptions.merge(opts, ResourceOptions(aliases=aliases, depends_on=[ingress.ready]))
        DnsRecords(f"{name}-dns-{domain}", zone, domain, ingress.address, options, _project=project)
    speaks: Literal["http", "proxy-protocol"] = "http" if settings.domains else "proxy-protocol"
    watched = [" ".join(settings.domains) or None, " ".join(settings.certificates) or None, settings.balancer_type]
    return IngressFront(network.ingress_address, speaks, ingress.address, [ingress], digest(watched), settings.domains)


class HetznerSite(ComponentResource):
    """Makes a private network with its gateway, balancers and servers. `site` is what it hands to kubeadm."""

    def __init__(self, request: Request) -> None:
        super().__init__("keelyard:hetzner:Site", request.name, None, request.opts)
        given = self.get_provider("hcloud:index:Provider")
        account = Account(given)
        project = Project(request, account)
        survey(project)
        provider = given or hcloud.Provider(
            request.name, token=account.token_for_provider, endpoint=account.endpoint, opts=ResourceOptions(parent=self)
        )
        inside = ResourceOptions(parent=self, providers=[provider])
        if not project.settings.dns_records:
            for domain in project.saved.recorded_domains():
                ForgottenRecords(project, domain, inside)
        # Hetzner mails a root password for a server that names no key.
        # Each generation is a resource of its own, as Pulumi would replace the servers with one that is replaced.
        suffix = f"-key-{request.keys.generation}" if request.keys.generation else ""
        ssh_key = hcloud.SshKey(
            request.name + suffix,
            name=project.cluster + suffix,
            public_key=request.keys.public_key,
            labels=project.labels(),
            opts=ResourceOptions(parent=self, provider=provider, delete_before_replace=True),
        )
        network = PrivateNetwork(project, inside)
        gateway = Gateway(project, network, ssh_key, inside)
        supplies = request.parts.add(Supplies(project, network.network, network.nodes, ssh_key))
        servers = Servers(project, network, gateway, ssh_key, project.growth.declare(supplies, self), inside)
        api = [ApiBalancer(project, network, inside).ready] if project.has_api_balancer else []
        front = _build_front(project, network, inside) if project.has_ingress_balancer else None

        logins = [hub.login for hub in gateway.hubs]
        outputs: dict[str, Any] = {"natAddress": logins[0].host, "networkId": network.network.id}
        own_addresses = [login.host for login in logins] if project.has_two_gateways else []
        if own_addresses:
            outputs["natAddresses"] = own_addresses
        if front:
            outputs["ingressAddress"] = front.public_address
        ready = [*api, gateway.ready]
        endpoint = Endpoint(network.api_address, 6443, gateway.login.host, ready, other_hosts=own_addresses)
        self.site = Site(
            servers.machines,
            endpoint,
            front,
            gateway.reboot,
            CloudSecret("hcloud", {"token": Output.secret(account.token), "network": network.network.id}),
            outputs,
            network=str(project.settings.network_cidr),
            is_private=True,
            kubelet_flags={"cloud-provider": "external"} if project.config.addons.cloud_controller else {},
            others=logins,
            hardware_of_others={hub.name: one for hub in gateway.hubs if (one := project.hardware.get(hub.name))},
            hubs=gateway.hubs,
        )
        self.register_outputs({**outputs, "apiEndpoint": endpoint.public_url})
