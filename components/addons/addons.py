"""The provider, the add-ons, and the nodes' labels and taints."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pulumi
import pulumi_kubernetes as k8s
from pulumi import ComponentResource, CustomResource, Input, Output, Resource, ResourceOptions

from ..config import StackConfig
from ..digest import digest
from ..machine import CloudSecret, Machine, Site
from ..state.private import without_dependencies
from . import manifests
from .declare import apply, declare
from .files import Manifest, only

_WORKLOADS = ("DaemonSet", "Deployment")
_RETIRED = "ingress-nginx is retired upstream and gets no security fixes. Remove `ingress.controller` for Traefik."


class Addons(ComponentResource):
    """A Kubernetes provider for the cluster, and everything that Keelyard puts there with it.

    :param kubeconfig: Unknown until the cluster exists.
    :param cluster_id: Never changes, so that no edit replaces the provider and all that it made.
    :param lifetime: Deleting this deletes the cluster, so the add-ons need no API to go with it.
    :param after: The API answers once these are done.
    :param crds: By add-on, the step that installs its CRDs.
    :param reclaim_policy: Of the storage classes. It follows the step that remakes those of an earlier release.
    :param unretained: By resource name, the namespaces that Pulumi would delete if this run did not declare them.
    """

    def __init__(
        self,
        name: str,
        config: StackConfig,
        site: Site,
        kubeconfig: Input[str],
        cluster_id: Input[str],
        lifetime: Resource | None,
        after: Sequence[Resource] = (),
        opts: ResourceOptions | None = None,
        *,
        crds: Mapping[str, Resource] | None = None,
        reclaim_policy: Input[str] = "Retain",
        unretained: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__("keelyard:addons:Addons", name, None, opts)
        self._stack = config.name
        self.provider = k8s.Provider(
            name,
            kubeconfig=Output.secret(kubeconfig),
            cluster_identifier=Output.unsecret(Output.from_input(cluster_id)),
            upsert_existing_objects=True,  # a run after a kill or a restore meets what it made before
            enable_config_map_mutable=True,
            enable_secret_mutable=True,
            opts=ResourceOptions(parent=self, depends_on=list(after)),
        )
        wanted = dict(manifests.for_stack(config, site.front))
        known = site.front and replace(site.front, public_address=None)  # an Output has no digest
        self.digest = digest(dict(manifests.for_stack(config, known)))
        self.resources: list[Resource] = []
        secret: list[Resource] = []
        readers = [only("Deployment", wanted[addon]) for addon, _ in manifests.of_sites(config)]
        if readers and site.cloud_secret:
            secret = [self._share(name, site.cloud_secret, readers, lifetime)]
        for addon, objects in wanted.items():
            made: list[tuple[Manifest, Resource]] = []
            for manifest in objects:
                if manifest["kind"] == "StorageClass":
                    manifest["reclaimPolicy"] = reclaim_policy
                needs = [r for m, r in made if m["kind"] == "Namespace" or manifest["kind"] in _WORKLOADS]
                needs += [crds[addon]] if crds and addon in crds else []
                needs += secret if any(manifest is reader for reader in readers) else []
                made.append((manifest, self._apply(f"{name}-{addon}", manifest, lifetime, needs)))
            self.resources += [resource for _, resource in made]
        declared = {one["metadata"]["name"] for own in wanted.values() for one in own if one["kind"] == "Namespace"}
        for resource_name, namespace in (unretained or {}).items():
            if namespace not in declared:
                left = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}
                self._apply(resource_name.removesuffix(f"-{namespace}"), left, lifetime, [])
        if config.ingress.controller == "nginx" and not config.join:
            pulumi.log.warn(_RETIRED)
        self.register_outputs({"installed": sorted(wanted)})

    def _share(self, name: str, shared: CloudSecret, readers: list[Manifest], lifetime: Resource | None) -> Resource:
        """Its readers see it only as they start, so a new one restarts them."""
        mark = Output.unsecret(Output.from_input(dict(shared.data)).apply(digest))
        for reader in readers:
            reader["spec"]["template"]["metadata"]["annotations"] = {"keelyard/settings": mark}
        metadata = {"name": shared.name, "namespace": "kube-system"}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": shared.data}
        return self._apply(f"{name}-cloud", secret, lifetime, [])

    def _apply(self, prefix: str, manifest: Manifest, lifetime: Resource | None, after: list[Resource]) -> Resource:
        options = ResourceOptions(parent=self, provider=self.provider, depends_on=after, deleted_with=lifetime)
        if manifest["kind"] == "Namespace":  # deleting it would delete whatever others have put there
            options.retain_on_delete = True
        return apply(f"{prefix}-{manifest['metadata']['name']}", manifest, options)

    def _patch(
        self, machine: Machine, part: str, joined: CustomResource, after: Sequence[Resource], **fields: Any
    ) -> Resource:
        annotations = {
            "pulumi.com/patchForce": "true",
            f"keelyard/{part}-of": without_dependencies(joined.id),  # a Node that was made anew is patched anew
        }
        metadata = {"name": machine.name, "annotations": annotations, "labels": fields.get("labels")}
        patch = {"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": fields.get("spec")}
        # A delete would make the Node again.
        options = ResourceOptions(
            parent=self, provider=self.provider, depends_on=[joined, *after], deleted_with=machine.resource
        )
        return declare(f"{machine.name}-{part}", patch, options, "Patch")

    def label(self, machines: Sequence[Machine], joined: Mapping[str, CustomResource]) -> list[Resource]:
        """Before old nodes drain, so that their pods find the new ones."""
        patches = []
        for machine in machines:
            node = machine.node
            own = {"keelyard/pool": node.pool_name, "keelyard/ingress": str(node.serves_ingress).lower()}
            # The kubelet sets these only if it makes the Node, and a patch may have made it first.
            marks = {"keelyard/stack": self._stack, "keelyard/machine": without_dependencies(machine.label)}
            own |= {"keelyard/site": machine.site} if machine.site else {}
            labels = {f"node-role.kubernetes.io/{node.pool.role}": "", **own, **marks, **node.pool.labels}
            patches.append(self._patch(machine, "labels", joined[machine.name], [], labels=labels))
        return patches

    def taint(
        self, machines: Sequence[Machine], joined: Mapping[str, CustomResource], settled: Resource
    ) -> list[Resource]:
        """Taints are one list, which the patch replaces whole. So it waits until Kubernetes has lifted its own."""
        return [
            self._patch(m, "taints", joined[m.name], [settled], spec={"taints": [t.as_object() for t in m.node.taints]})
            for m in machines
            if m.node.taints
        ]
