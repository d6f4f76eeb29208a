"""The component that holds the steps. Their order is in order.py."""

from collections.abc import Callable, Sequence

from pulumi import ComponentResource, CustomResource, Output, Resource, ResourceOptions, log

from ..config import Node, StackConfig
from ..machine import IngressFront, Site
from ..state.history import History
from ..state.resizes import resize_mark
from . import cluster_steps, copies, hardware_steps, looking, node_steps, optional_steps, reboot_window
from .certificates import Pair
from .context import Context
from .identity import Identity, keep_identity, keep_user
from .order import bring_up, in_turn, mark_of
from .parent import Parent


class Kubeadm(ComponentResource):
    """Starts a cluster on a site's machines, or joins them to a parent's, and keeps it as the stack file says.

    :param site: The machines, and the endpoint that leads to their API.
    :param history: What earlier runs of the stack left.
    :param parent_cluster: The cluster to join, if this stack has none of its own.
    :param images: What a node should start to pull while it joins.
    :param adopted: The keys of the cluster that the machines are already.
    """

    def __init__(
        self,
        name: str,
        config: StackConfig,
        site: Site,
        history: History,
        parent_cluster: Parent | None = None,
        opts: ResourceOptions | None = None,
        *,
        images: Callable[[Node], Sequence[str]] = lambda node: (),
        adopted: Identity | None = None,
    ) -> None:
        super().__init__("keelyard:kubeadm:Kubeadm", name, None, opts)
        self.lifetime: Resource | None = None  # the cluster ends when this is deleted
        if parent_cluster:
            identity = parent_cluster.identity
        else:
            identity, self.lifetime = keep_identity(name, self, adopted, protect=config.protect)
        self.context = Context.of(config, history, site, identity, parent_cluster, self)
        admin = f"{name}-admin-{config.admin.rotation}"
        self._admin = None if parent_cluster else keep_user(admin, "admin", identity, self)
        people = {who: keep_user(f"{name}-user-{who}-{n}", who, identity, self) for who, n in history.users.items()}
        self.kubeconfigs = {who: self._kubeconfig(who, credential) for who, credential in people.items()}
        kubeconfig = "" if (own := self.admin_kubeconfig()) is None else own
        self._access = looking.keep_access(name, self.context, site, kubeconfig, self.kubeconfigs, self)
        steps = bring_up(self.context, "" if self._admin is None else self._admin["user"], self._access, images)
        # After the first, the cluster exists. After the second, its API answers.
        self.founded, self.admitted, self.joined, self._kept, self._copied, self._marks = steps
        copies.warn_of_a_lone_machine(self.context)
        optional_steps.grant_users(self.context, people, self.admitted)
        self.policy_switched = optional_steps.network_policy(self.context, self._access, self.admitted)
        self.window = reboot_window.set_up(self.context, self._access, self.admitted, self.joined)
        self.register_outputs({"clusterId": self.context.cluster_id, "version": str(self.context.kubernetes.version)})

    def settle(self, addons: str, *after: Resource) -> CustomResource:
        """Waits for the new nodes, and removes the old.

        `addons` is any text that changes when they do.
        """
        kept = (self._kept[machine.name] for machine in self.context.control_planes)
        ready = cluster_steps.wait_for_nodes(self.context, addons, self.admitted, *self.joined.values(), *kept, *after)
        removed = cluster_steps.remove_nodes(self.context, ready, *self._copied)
        optional_steps.announce_nodes(self.context, removed, drops_others=True)
        if self.context.control_planes:
            copies.remember_holders(self.context, removed)
        if self.context.config.join:
            return removed
        upgraded = cluster_steps.upgrade_core_addons(self.context, removed)
        return [upgraded, *optional_steps.configure_kube_proxy(self.context, upgraded)][-1]

    def install_crds(self, name: str, mark: str, read: Callable[[], Sequence[str]]) -> Resource:
        """`read` gives their YAML, and is called only if the step runs. `mark` is any text that changes with them."""
        return optional_steps.install_crds(self.context, name, mark, read, self.admitted)

    def resize(self, *after: Resource) -> list[Resource]:
        """One machine at a time, whatever `maxUnavailable` says. Returns the steps that end last."""
        last = [*after]
        for sentence in hardware_steps.describe_resizes(self.context.machines):
            log.info(sentence)
        for machine in self.context.machines:
            if number := resize_mark(machine.name, machine.hardware, self.context.history.state, self):
                last = [step := hardware_steps.resize(self.context, machine, number, *last)]
                self._marks[machine.name].append(mark_of(step))
        return last

    def reboot(self, *after: Resource) -> list[Resource]:
        """Returns the steps that end last."""
        context = self.context
        first = in_turn(context, node_steps.reboot, context.control_planes, [*after, *self._kept.values()])
        at_once = context.config.maintenance.max_unavailable
        then = in_turn(context, node_steps.reboot, context.workers, first.last, at_once=at_once)
        for node, step in (first.by_node | then.by_node).items():
            self._marks[node].append(mark_of(step))
        return then.last

    def verify(self, addons: str, front: IngressFront | None, *after: Resource) -> Resource:
        """Looks at the cluster, and fails unless what this run changed works."""
        mark, ready = (front.digest, front.ready) if front else ("", ())
        return looking.verify(
            self.context, self._access, self._marks, addons, mark, *after, *ready, *self.window.installed
        )

    def provider_kubeconfig(self) -> Output[str]:
        """Unknown until the cluster exists, so that a first preview calls no API."""
        endpoint, name = self.context.endpoint, self.context.cluster_name
        # The add-ons don't wait until a new public address is in the API's certificates. The inner one always is.
        server_name = "" if endpoint.public_host == endpoint.host else endpoint.host
        parts = Output.all(self.context.identity, endpoint.public_url, self.founded.id)
        return parts.apply(lambda known: known[0].operator_kubeconfig(name, known[1], server_name))

    def _kubeconfig(self, person: str, credential: Output[dict[str, str]]) -> Output[str]:
        def render(identity: Identity, url: str, kept: dict[str, str]) -> str:
            name = self.context.cluster_name
            return identity.kubeconfig(name, url, f"{name}-{person}", Pair(kept["certificate"], kept["key"]))

        parts = Output.all(self.context.identity, self.context.endpoint.public_url, credential)
        return parts.apply(lambda known: render(*known))

    def admin_kubeconfig(self) -> Output[str] | None:
        return None if self._admin is None else self._kubeconfig("admin", self._admin)
