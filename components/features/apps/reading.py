"""Reads a stack's apps, before anything is declared."""

from ...addons import manifests
from ...config import StackConfig
from ...config.errors import refuse
from ...engine.stack_file import project_folder
from ...history.saved import ADDONS, Saved
from . import files
from .files import Bundle, Identity
from .saved import has_had_apps


def addons_objects(config: StackConfig) -> set[Identity]:
    return {Identity.of(one) for _, objects in manifests.for_stack(config, None) for one in objects}


def read_apps(config: StackConfig, name: str, saved: Saved) -> Bundle | None:
    """Returns None if the stack has never had apps. Once it has, the steps that remove them stay."""
    if not config.apps.manifests and not config.apps.charts:
        return Bundle() if has_had_apps(saved, name) else None
    taken = addons_objects(config)
    bundle = files.read(config.apps, project_folder(), taken)
    installed = {Identity.of(one) for *_, one in saved.objects(ADDONS, name)}
    refuse(files.in_the_way(bundle, installed - taken))
    return bundle
