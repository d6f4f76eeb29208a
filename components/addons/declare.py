"""Makes a Pulumi resource of a Kubernetes object."""

from pulumi import CustomResource, Output, Resource, ResourceOptions

from .files import Manifest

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
        options = options.merge(ResourceOptions(additional_secret_outputs=_SECRET_FIELDS))
    group, _, version = manifest["apiVersion"].rpartition("/")
    return CustomResource(f"kubernetes:{group or 'core'}/{version}:{manifest['kind']}{suffix}", name, manifest, options)


def apply(name: str, manifest: Manifest, options: ResourceOptions) -> Resource:
    metadata = manifest["metadata"]
    annotated = {**metadata, "annotations": {**(metadata.get("annotations") or {}), **_APPLYING}}
    return declare(name, {**manifest, "metadata": annotated}, options)
