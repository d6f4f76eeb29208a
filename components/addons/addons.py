"""The provider, the add-ons, and the nodes' taints."""

from collections.abc import Sequence
from typing import cast

import pulumi_kubernetes as k8s
from pulumi import UNKNOWN, ComponentResource, CustomResource, Input, Output, Resource, ResourceOptions, Stash, runtime

from ..digest import digest
from ..engine.private import without_dependencies
from ..engine.site import CloudSecret, Machine
from ..history import migrate, settings
from ..kubeadm.access import provider_kubeconfig
from ..kubeadm.run import Run
from ..live.health.survey import PREVIEW_SECONDS
from ..live.membership.observe import observe
from ..live.membership.picture import Unknown
from ..ssh.shell import Shell
from . import manifests
from .files import Manifest, only

_APPLYING = {
    "pulumi.com/skipAwait": "true",  # it would count dead nodes, and miss new ones; `wait-for-nodes` waits instead
    # By default each create has a new field manager, which would conflict with what a killed run's left.
    "pulumi.com/patchFieldManager": "keelyard",
    "pulumi.com/patchForce": "true",
}
_SECRET_FIELDS = ["data", "stringData"]


def declare(name: str, manifest: Manifest, options: ResourceOptions, suffix: str = "") -> Resource:
    """Declares it as a resource of its own type, which a preview lists even while there is no cluster to ask.

    The SDK's classes would register the same, but importing them takes a second of every run.
    """
    if manifest["kind"] == "Secret":
        manifest = {key: Output.secret(value) if key in _SECRET_FIELDS else value for key, value in manifest.items()}
        # If `kubectl apply` has ever written the live one, an annotation in its metadata repeats the values.
        options = options.merge(ResourceOptions(additional_secret_outputs=[*_SECRET_FIELDS, "metadata"]))
    group, _, version = manifest["apiVersion"].rpartition("/")
    return CustomResource(f"kubernetes:{group or 'core'}/{version}:{manifest['kind']}{suffix}", name, manifest, options)


def apply(name: str, manifest: Manifest, options: ResourceOptions, *, dry_run: bool = True) -> Resource:
    """Declares an object that Keelyard applies. Without `dry_run`, a preview doesn't try it on the API."""
    metadata = manifest["metadata"]
    annotated = {**metadata, "annotations": {**(metadata.get("annotations") or {}), **_APPLYING}}
    if not dry_run and runtime.is_dry_run():  # the provider tries nothing that has an unknown part
        annotated["annotations"]["pulumi.com/skipAwait"] = Output.from_input(UNKNOWN)
    return declare(name, {**manifest, "metadata": annotated}, options)


_WORKLOADS = ("DaemonSet", "Deployment")


def contents(run: Run) -> object:
    """Returns all that decides what `Addons` applies. A node that joins again is patched again."""
    tainted = [machine for machine in run.machines if machine.node.taints]
    nodes = {machine.name: [without_dependencies(machine.label), *map(str, machine.node.taints)] for machine in tainted}
    front, secret = run.site.front, run.site.cloud_secret
    of_site: list[object] = [front and front.public_address, secret and dict(secret.data)]
    if run.config.autoscales:  # that needs the Secret too
        of_site.append("autoscales")
    return [run.addons.digest, of_site, nodes, run.edit.restores, run.edit.departures]


def _skips_if_unreachable(run: Run) -> Input[bool]:
    """Lets a refresh pass while the API is away: see receipts.py.

    A preview saves nothing. So that of an edit does without it if the cluster is silent, and lists every change.
    """
    access = run.last.access
    if not runtime.is_dry_run() or not access or run.last.settings == settings.digests(run.config):
        return True

    async def answers() -> bool:
        picture = await access.api(Shell("look", patience=0)).ask(observe, PREVIEW_SECONDS)
        return not isinstance(picture, Unknown) and not isinstance(picture.nodes, Unknown)

    return Output.from_input(answers())


class Addons(ComponentResource):
    """A Kubernetes provider for the cluster, and everything that Keelyard puts there with it.

    :param after: The API answers once these are done.
    """

    def __init__(self, run: Run, after: Sequence[Resource]) -> None:
        super().__init__("keelyard:addons:Addons", run.name, None, run.opts)
        self._run, self._name = run, run.name
        self._after = run.steps.sequencer.unless_failed(after) if run.last.started else list(after)
        self._before_objects: list[Resource] = []
        self.provider = self._connect(self._name, skips_if_unreachable=_skips_if_unreachable(run))

    def provider_for_programs(self) -> k8s.Provider:
        """Makes the provider of a program's own resources. They have no receipt, so it must never skip them."""
        return self._connect(f"{self._name}-program", skips_if_unreachable=False)

    def _connect(self, name: str, *, skips_if_unreachable: Input[bool]) -> k8s.Provider:
        kubeconfig: Output[str] = Output.secret(provider_kubeconfig(self._run))
        return k8s.Provider(
            name,
            kubeconfig=kubeconfig,
            cluster_identifier=self._run.cluster_id,  # so that no edit replaces the provider and all that it made
            upsert_existing_objects=True,  # a run after a kill or a restore meets what it made before
            enable_config_map_mutable=True,
            enable_secret_mutable=True,
            skip_update_unreachable=skips_if_unreachable,
            opts=ResourceOptions(parent=self, depends_on=self._after),
        )

    def install(self, after: Sequence[Resource]) -> list[Resource]:
        run, self._before_objects = self._run, list(after)
        wanted = dict(manifests.for_stack(run.config, run.site.front, run.endpoint))
        readers = [only("Deployment", wanted[addon]) for addon, _ in manifests.of_sites(run.config)]
        is_read = readers or run.config.autoscales
        secret = [self._share(run.site.cloud_secret, readers)] if is_read and run.site.cloud_secret else []
        resources: list[Resource] = []
        for addon, objects in wanted.items():
            resources += self._install(addon, objects, readers, secret)
        self._retain_namespaces([manifest for objects in wanted.values() for manifest in objects])
        self.register_outputs({"installed": sorted(wanted)})
        return resources

    def taint(self, machine: Machine, after: Sequence[Resource]) -> Resource:
        joined = self._run.steps.resource(f"{machine.name}-join")
        annotations = {
            "pulumi.com/patchForce": "true",
            "keelyard/taints-of": without_dependencies(joined.id),  # a Node that was recreated is patched again
        }
        metadata = {"name": machine.name, "annotations": annotations}
        spec = {"taints": [taint.as_object() for taint in machine.node.taints]}
        patch = {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": spec}
        # A delete would make the Node again.
        options = ResourceOptions(
            parent=self, provider=self.provider, depends_on=list(after), deleted_with=machine.resource
        )
        return declare(f"{machine.name}-taints", patch, options, "Patch")

    def _install(
        self, addon: str, objects: Sequence[Manifest], readers: Sequence[Manifest], secret: Sequence[Resource]
    ) -> list[Resource]:
        """Applies an add-on: its CRDs and namespace first, and its workloads last. `readers` wait for the secret."""
        config, made = self._run.config, list[tuple[Manifest, Resource]]()
        crds = manifests.crds_of(config).get(addon)
        for manifest in objects:
            if manifest["kind"] == "StorageClass":
                manifest["reclaimPolicy"] = self._reclaim_policy()
            is_workload = manifest["kind"] in _WORKLOADS
            after = [resource for earlier, resource in made if is_workload or earlier["kind"] == "Namespace"]
            if crds:
                after.append(self._run.steps.resource(f"{config.name}-install-{crds}-crds"))
            if addon == "policy" and is_workload:  # it rewrites each node's rules for every pod that a join starts
                after.append(self._run.steps.resource(f"{config.name}-label-nodes"))
            if any(manifest is reader for reader in readers):
                after += secret
            made.append((manifest, self._apply(f"{self._name}-{addon}", manifest, after)))
        return [resource for _, resource in made]

    def _reclaim_policy(self) -> Input[str]:
        """It is unknown until `retain-volumes` has run. A preview would try it on an old class, and the API refuse."""
        name = f"{self._run.config.name}-retain-volumes"
        step, last = self._run.steps.resource(name), self._run.saved.mark(name)
        assert isinstance(step, Stash)
        return step.input.apply(lambda now: cast("str", UNKNOWN) if runtime.is_dry_run() and now != last else "Retain")

    def _retain_namespaces(self, wanted: Sequence[Manifest]) -> None:
        """Declares once more the namespaces of an earlier release that Pulumi would delete with all that is in them."""
        declared = {one["metadata"]["name"] for one in wanted if one["kind"] == "Namespace"}
        for resource, namespace in migrate.unretained_namespaces(self._run.last, self._run.saved, self._name).items():
            if namespace not in declared:
                left = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
                self._apply(resource.removesuffix(f"-{namespace}"), left, [])

    def _share(self, shared: CloudSecret, readers: Sequence[Manifest]) -> Resource:
        """Applies the site's Secret. Its readers see it only as they start, so a new one restarts them."""
        settings = Output.unsecret(Output.from_input(dict(shared.data)).apply(digest))
        for reader in readers:
            reader["spec"]["template"]["metadata"]["annotations"] = {"keelyard/settings": settings}
        metadata = {"name": shared.name, "namespace": "kube-system"}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": shared.data}
        return self._apply(f"{self._name}-cloud", secret, [])

    def _apply(self, prefix: str, manifest: Manifest, after: list[Resource]) -> Resource:
        # They go with the cluster, so a destroy needs no API.
        options = ResourceOptions(
            parent=self,
            provider=self.provider,
            depends_on=[*self._before_objects, *after],
            deleted_with=self._run.lifetime,
        )
        if manifest["kind"] == "Namespace":  # deleting it would delete whatever others have put there
            options.retain_on_delete = True
        return apply(f"{prefix}-{manifest['metadata']['name']}", manifest, options)
