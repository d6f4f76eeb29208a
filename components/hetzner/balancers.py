"""The two load balancers. Pulumi owns both, and nothing in the cluster may."""

from collections.abc import Sequence

import pulumi_hcloud as hcloud
from pulumi import Alias, ComponentResource, Input, Resource, ResourceOptions

from ..engine.machine import HALF_MADE
from .common import Placement, deletes_first, number
from .network import PrivateNetwork


def _health_check(port: int, path: str = "", *, tls: bool = False) -> hcloud.LoadBalancerServiceHealthCheckArgs:
    """As quick as Hetzner allows. Both targets fail their path some seconds before they stop serving."""
    http = hcloud.LoadBalancerServiceHealthCheckHttpArgs(path=path, status_codes=["200"], tls=tls) if path else None
    return hcloud.LoadBalancerServiceHealthCheckArgs(
        protocol="http" if path else "tcp", port=port, interval=3, timeout=2, retries=1, http=http
    )


class _Balancer(ComponentResource):
    def _attach(
        self,
        name: str,
        placement: Placement,
        network: PrivateNetwork,
        kind: str,
        address: str,
        selector: str,
        *,
        public: bool,
    ) -> None:
        self._imports = placement.imports
        self.balancer = hcloud.LoadBalancer(
            name,
            name=f"{placement.cluster}-{'ingress' if public else 'api'}",
            load_balancer_type=kind,
            location=placement.settings.location,
            labels=placement.labels(),
            delete_protection=placement.protect,
            # So that it is deleted before the subnet and the certificate, even if the state has lost its parts.
            opts=ResourceOptions(parent=self, depends_on=[network.edge]),
        )
        self._attachment = hcloud.LoadBalancerNetwork(
            name,
            load_balancer_id=number(self.balancer),
            subnet_id=network.edge.id,
            ip=address,
            enable_public_interface=public,
            opts=deletes_first(self),
        )
        # No input links a private target to the attachment that it needs.
        self._target = hcloud.LoadBalancerTarget(
            name,
            load_balancer_id=number(self.balancer),
            type="label_selector",
            label_selector=selector,
            use_private_ip=True,
            opts=deletes_first(self, self._attachment),
        )


class ApiBalancer(_Balancer):
    """Leads to the control planes. Firewalls don't cover balancers, so it has no public interface.

    :param network: It takes a fixed address there, which is kubeadm's endpoint.
    """

    def __init__(
        self, name: str, placement: Placement, network: PrivateNetwork, opts: ResourceOptions | None = None
    ) -> None:
        super().__init__("keelyard:hetzner:ApiBalancer", name, None, opts)
        selector = placement.selector(role="control-plane")
        self._attach(name, placement, network, "lb11", network.api_address, selector, public=False)
        # After the attachment, which is what closes the public interface.
        self.ready: Resource = hcloud.LoadBalancerService(
            name,
            load_balancer_id=self.balancer.id,
            protocol="tcp",
            listen_port=6443,
            destination_port=6443,
            health_check=_health_check(6443, "/readyz", tls=True),
            opts=deletes_first(self, self._target, import_=self._imports.get("api service 6443")),
        )
        self.register_outputs({"address": network.api_address})


class IngressBalancer(_Balancer):
    """Leads to the nodes that serve ingress. With a domain it ends TLS; without, it passes ports 80 and 443 through.

    It also forwards `hetzner.ports`. `ready` is its service on port 443.

    :param network: It takes a fixed address there, the only one that the nodes' ingress ports accept.
    :param certificate_id: An existing certificate. By default one is issued for each domain and its wildcard.
    :param timeout: With a domain, for how many seconds a connection may be silent: 30 to 300.
    :param certificate_ids: More existing certificates.
    :param first_domain: The domain whose certificate the state has under `name` alone. By default the only one.
    """

    def __init__(
        self,
        name: str,
        placement: Placement,
        network: PrivateNetwork,
        certificate_id: Input[int] | None = None,
        opts: ResourceOptions | None = None,
        *,
        timeout: int = 300,
        certificate_ids: Sequence[Input[int]] = (),
        first_domain: str | None = None,
    ) -> None:
        super().__init__("keelyard:hetzner:IngressBalancer", name, None, opts)
        settings, selector = placement.settings, placement.selector(ingress="true")
        self._attach(name, placement, network, settings.balancer_type, network.ingress_address, selector, public=True)
        self.address = self.balancer.ipv4
        self._services: list[Resource] = []
        if domains := settings.domains:
            first_domain = first_domain or (domains[0] if len(domains) == 1 else None)
            given = [certificate_id, *certificate_ids] if certificate_id else [*certificate_ids]
            http = hcloud.LoadBalancerServiceHttpArgs(
                certificates=given or [self._issue(name, placement, domain, first_domain) for domain in domains],
                redirect_http=True,
                sticky_sessions=True,
                cookie_name="HCLBSTICKY",
                cookie_lifetime=3600,
                timeout_idle=timeout,
            )
            secure = self._service(name, "https", 443, 80, http)
        else:
            # The HTTPS service holds port 80 too, and Pulumi deletes last. With an input from the service
            # that it replaces, the one on port 80 is deleted first when a domain is added.
            secure = self._service(name, "tcp", 443, 443, proxyprotocol=True)
            self._service(f"{name}-80", secure.protocol, 80, 80, proxyprotocol=True)
        self.ready: Resource = secure
        for port, node_port in settings.ports.items():
            self._service(f"{name}-{port}", "tcp", port, node_port)
        self.register_outputs({"address": self.address})

    def _issue(self, name: str, placement: Placement, domain: str, first_domain: str | None) -> Input[int]:
        """Its name is left to Pulumi, so that a new one is issued before the old one goes."""
        aliases = [Alias(name=name)] if domain == first_domain else []
        options = ResourceOptions(parent=self, replace_on_changes=[HALF_MADE], aliases=aliases)
        return number(
            hcloud.ManagedCertificate(
                f"{name}-{domain}", domain_names=[domain, f"*.{domain}"], labels=placement.labels(), opts=options
            )
        )

    def _service(
        self,
        name: str,
        protocol: Input[str],
        port: int,
        to: int,
        http: hcloud.LoadBalancerServiceHttpArgs | None = None,
        *,
        proxyprotocol: bool = False,
    ) -> hcloud.LoadBalancerService:
        service = hcloud.LoadBalancerService(
            name,
            load_balancer_id=self.balancer.id,
            protocol=protocol,
            listen_port=port,
            destination_port=to,
            proxyprotocol=proxyprotocol,
            http=http,
            # Hetzner doesn't say whether its checks carry the PROXY header, which the health port would refuse.
            health_check=_health_check(10254, "/healthz") if http else _health_check(to),
            # One at a time: each change locks the balancer, and a service's calls don't retry.
            # After all the others, not only the last, so that any two are also deleted in turn.
            opts=deletes_first(
                self, self._target, *self._services, import_=self._imports.get(f"ingress service {port}")
            ),
        )
        self._services.append(service)
        return service
