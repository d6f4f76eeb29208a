"""What is put into a cluster once kubeadm has made it: CRDs, and the user's apps."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import pulumi
from pulumi import ProviderResource, Resource, ResourceOptions

from .addons import crds, manifests
from .apps import Apps, Bundle, files, has_had_apps
from .config import StackConfig
from .config.errors import refuse
from .digest import digest
from .kubeadm import Kubeadm, optional_steps
from .pins import PINS
from .state.last import LastState


def _addons_objects(config: StackConfig) -> set[files.Identity]:
    return {files.Identity.of(one) for _, objects in manifests.for_stack(config, None) for one in objects}


def read_apps(config: StackConfig, name: str, state: LastState) -> Bundle | None:
    """Returns None if the stack has never had apps. Once it has, the steps that remove them stay."""
    if not config.apps.manifests and not config.apps.charts:
        return Bundle() if has_had_apps(state, name) else None
    taken = _addons_objects(config)
    bundle = files.read(config.apps, Path(pulumi.get_root_directory() or Path.cwd()), taken)
    installed = {files.Identity.of(one) for *_, one in state.objects("keelyard:addons:Addons", name)}
    refuse(files.in_the_way(bundle, installed - taken))
    return bundle


def install_addons_crds(config: StackConfig, kubeadm: Kubeadm) -> dict[str, Resource]:
    """By add-on."""
    read = partial(crds.documents, mirror=config.addons.crd_mirror)
    wanted = manifests.crds_of(config).items()
    return {
        addon: kubeadm.install_crds(name, digest(PINS.crds[name].files), partial(read, name)) for addon, name in wanted
    }


def install_apps(
    name: str,
    bundle: Bundle | None,
    kubeadm: Kubeadm,
    provider: ProviderResource,
    after: Sequence[Resource],
    opts: ResourceOptions,
) -> list[Resource]:
    """Returns what ends last."""
    if bundle is None:
        return []
    documents, context = [json.dumps(crd) for crd in bundle.crds], kubeadm.context
    own = [kubeadm.install_crds("apps", digest(documents), lambda: documents)] if documents else []
    if names := sorted({chart.namespace for chart in context.config.apps.charts.values()}):
        own.append(optional_steps.make_namespaces(context, names, kubeadm.admitted))
    addons = _addons_objects(context.config)
    return [Apps(name, context, bundle, addons, provider, kubeadm.lifetime, [*after, *own], opts).done]
