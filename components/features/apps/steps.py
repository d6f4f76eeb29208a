"""The steps of the apps. Each kind of object is first noted, so that Keelyard later deletes only what it made."""

import json
from functools import cache

from ...addons.steps import install_crds
from ...digest import digest
from ...engine.lines import Resources
from ...engine.step import Call, Step
from ...kubeadm.run import Run
from ...live.membership import namespaces
from ...ssh.client import Say
from .apps import Apps
from .files import Bundle


@cache
def _apps(run: Run) -> Apps:
    return Apps(run, run.parts[Bundle])


def are_used(run: Run) -> bool:
    return run.parts.find(Bundle) is not None


def bring_the_network(run: Run) -> bool:
    return are_used(run) and run.config.kubernetes.cni == "none"


def install_apps_crds(run: Run) -> Step | None:
    documents = [json.dumps(crd) for crd in run.parts[Bundle].crds]
    return install_crds(run, "apps", digest(documents), lambda: documents) if documents else None


def make_namespaces(run: Run) -> Step | None:
    """Makes those of the charts."""
    if not (names := sorted({chart.namespace for chart in run.config.apps.charts.values()})):
        return None

    async def work(say: Say) -> None:
        await namespaces.make_missing(await run.applier("make-namespaces", say), names)

    return Step("make-namespaces", Call(work, run.inputs_with_restores(names)))


def save_plan(run: Run) -> Step:
    return _apps(run).save_plan()


def hand_over(run: Run) -> Step:
    return _apps(run).hand_over()


def note_namespaces(run: Run) -> Step | None:
    return _apps(run).note("namespaces")


def apply_namespaces(run: Run) -> Resources:
    return Resources(lambda after: _apps(run).apply("namespaces", after))


def note_objects(run: Run) -> Step | None:
    return _apps(run).note("objects")


def apply_objects(run: Run) -> Resources:
    return Resources(lambda after: _apps(run).apply("objects", after))


def install_charts(run: Run) -> Resources:
    return Resources(_apps(run).install_charts)


def note_custom_resources(run: Run) -> Step | None:
    return _apps(run).note("custom-resources")


def apply_custom_resources(run: Run) -> Resources:
    return Resources(lambda after: _apps(run).apply("custom-resources", after))


def hold_unlisted(run: Run) -> Resources:
    return Resources(lambda _: _apps(run).hold_unlisted())


def finish(run: Run) -> Step:
    return _apps(run).finish()
