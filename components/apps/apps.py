"""Declares the apps in order: CRDs and namespaces, Kubernetes' own kinds, charts, and then custom resources."""

from collections.abc import Sequence
from functools import partial
from graphlib import TopologicalSorter

from pulumi import Alias, ComponentResource, CustomResource, Output, ProviderResource, Resource, ResourceOptions, Stash

from ..addons.declare import apply
from ..addons.files import Manifest
from ..config.apps import Chart
from ..failure import Failure
from ..kubeadm.context import Context
from ..ssh import hooks
from ..ssh.client import Say
from .files import Bundle, Identity

_TYPE = "keelyard:apps:Apps"
_HOLD_DATA = ("Namespace", "PersistentVolumeClaim", "PersistentVolume")
_OWN_GROUPS = """
    admissionregistration apiregistration certificates coordination discovery flowcontrol.apiserver networking node
    rbac.authorization resource scheduling storage
"""


def _is_built_in(identity: Identity) -> bool:
    return "." not in identity.group or identity.group.removesuffix(".k8s.io") in _OWN_GROUPS.split()


class Apps(ComponentResource):
    """The manifests and charts of a stack file.

    :param lifetime: Deleting this deletes the cluster, so the apps need no API to go with it.
    :param after: The cluster can take the apps once these are done, their CRDs and the charts' namespaces included.
    """

    def __init__(
        self,
        name: str,
        context: Context,
        bundle: Bundle,
        provider: ProviderResource,
        lifetime: Resource | None,
        after: Sequence[Resource],
        opts: ResourceOptions | None = None,
    ) -> None:
        super().__init__(_TYPE, name, None, opts)
        self._name, self._context, config = name, context, context.config
        self._saved = {
            (Identity.of(outputs), "namespace" in outputs["metadata"]): Alias(name=saved, type_=kind)
            for saved, kind, outputs in context.history.state.objects(_TYPE, name)
        }
        self._options = ResourceOptions(parent=self, provider=provider, deleted_with=lifetime)
        charts, objects = config.apps.charts, dict(bundle.objects)
        namespaces = [self._apply(objects.pop(one), after) for one in [*objects] if one.kind == "Namespace"]
        begun = self._stage("namespaces", [*after, *namespaces])
        built_in = [self._apply(objects.pop(one), [begun]) for one in [*objects] if _is_built_in(one)]
        ready, releases = self._stage("objects", [begun, *built_in]), dict[str, Resource]()
        for chart in TopologicalSorter({chart: charts[chart].after for chart in charts}).static_order():
            needs = [ready, *(releases[other] for other in charts[chart].after)]
            # Without a network, a chart that waited for its pods could keep back the custom resource that brings one.
            waits = config.kubernetes.cni != "none"
            releases[chart] = self._install(chart, charts[chart], bundle.values[chart], needs, waits=waits)
        custom = [self._apply(manifest, [ready, *releases.values()]) for manifest in objects.values()]
        self.done = self._stage("done", [ready, *releases.values(), *custom])
        self.register_outputs({"charts": sorted(releases)})

    def _stage(self, name: str, after: list[Resource]) -> Resource:
        """Or the state would list every object of one stage under every object of the next."""
        return Stash(f"{self._name}-apps-{name}", input=name, opts=ResourceOptions(parent=self, depends_on=after))

    def _apply(self, manifest: Manifest, after: Sequence[Resource]) -> Resource:
        identity = Identity.of(manifest)
        kind = f"{identity.kind}.{identity.group}".rstrip(".").lower()
        name = f"{self._name}-{kind}/{identity.namespace}/{identity.name.replace(':', '%3A')}"  # `::` would end a URN
        # It is the same object under a new apiVersion, or if it has no namespace, whatever its file says.
        # Pulumi would otherwise make it and then delete it.
        keys = ((identity, True), (identity._replace(namespace="default"), False))
        aliases = [self._saved.pop(key) for key in keys if key in self._saved]
        own = ResourceOptions(depends_on=list(after), aliases=aliases, retain_on_delete=identity.kind in _HOLD_DATA)
        return apply(name, manifest, self._options.merge(own))

    def _install(self, name: str, chart: Chart, values: object, after: list[Resource], *, waits: bool) -> Resource:
        """A Release, as a Chart would drop Helm's hooks, and fail a preview while the API is down."""
        inputs = {
            "name": name,
            "namespace": chart.namespace,
            "chart": chart.chart,
            "version": chart.version,
            "repositoryOpts": {"repo": chart.repository} if chart.repository else None,
            "values": Output.secret(values),
            "allowNullValues": True,
            "skipAwait": not waits,
            "maxHistory": 10,
        }
        resource = f"{self._name}-{name}"
        guard = hooks.before(resource, partial(self._require_free, name, chart.namespace), update=False)
        own = ResourceOptions(depends_on=after, additional_secret_outputs=["values", "manifest"], hooks=guard)
        return CustomResource("kubernetes:helm.sh/v3:Release", resource, inputs, self._options.merge(own))

    async def _require_free(self, name: str, namespace: str, say: Say) -> None:
        """Helm would only say that the name is in use, and the obvious way out, uninstalling it, loses its data."""
        records = ("secrets", "-n", namespace, "-l", f"owner=helm,name={name}")
        cluster = await self._context.applier("look-for-release", say)
        if (await cluster.api.kubectl("get", *records, "-o", "name")).stdout.startswith("secret/"):
            raise Failure(
                f"apps.charts.{name}: Helm has a release of that name in {namespace}, which this stack's state lacks. "
                f"To take it over with its objects and their data, run `kubectl delete {' '.join(records)}` and then "
                "pulumi up. That forgets its history, and runs its install hooks again."
            )
