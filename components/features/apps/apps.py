"""Declares the manifests and charts as resources. The order of their stages is in order.py."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from graphlib import TopologicalSorter

from pulumi import (
    Alias,
    ComponentResource,
    CustomResource,
    InvokeOptions,
    Output,
    Resource,
    ResourceOptions,
    log,
    runtime,
)

from ...addons.addons import Addons
from ...addons.declare import apply, declare
from ...addons.files import Manifest
from ...digest import digest
from ...engine import hooks
from ...engine.step import Call, Note, Step
from ...failure import Failure
from ...kubeadm.run import Run
from ...live.membership.api import Api
from ...ssh.client import Say
from . import helm
from .custody import Custody
from .files import HOLD_DATA, Bundle, Identity
from .plan import Release, next_plan
from .reading import addons_objects
from .saved import TYPE, SavedApps, SavedObject, resource_name

Work = Callable[[Api], Awaitable[None]]


class Apps(ComponentResource):
    """The manifests and charts of a stack file."""

    def __init__(self, run: Run, bundle: Bundle) -> None:
        name, provider = run.request.name, run.parts[Addons].provider
        super().__init__(TYPE, name, None, run.request.opts)
        self._name, self._run, self._bundle, self._provider = name, run, bundle, provider
        self._charts = run.config.apps.charts
        # They go with the cluster, so a destroy needs no API.
        self._options = ResourceOptions(parent=self, provider=provider, deleted_with=run.lifetime)
        self._saved = SavedApps(run.saved, name, bundle.objects)
        digests = {
            Release(chart.namespace, key): digest([chart.model_dump(mode="json"), bundle.values[key]])
            for key, chart in self._charts.items()
        }
        self._plan = next_plan(self._saved.summary, bundle.objects, digests, run.edit.restores)
        self._custody = Custody(self._plan, addons_objects(run.config), self._render, log.warn)
        self._announce()
        self.register_outputs({"charts": sorted(self._charts)})

    def save_plan(self) -> Step:
        """It is a secret because a short value could be guessed from its chart's digest."""
        return self._own_step("plan", Note(Output.secret(self._plan.text())))

    def hand_over(self) -> Step:
        return self._step("hand-over", self._custody.hand_over)

    def note(self, stage: str) -> Step | None:
        if not (manifests := self._manifests(stage)):
            return None
        saved = {identity: one.inputs for identity, one in self._saved.listed.items()}
        return self._step(f"note-{stage}", partial(self._custody.note, objects=manifests, saved=saved))

    def apply(self, stage: str, after: list[Resource]) -> list[Resource]:
        made = [self._apply(identity, manifest, after) for identity, manifest in self._manifests(stage).items()]
        return [self._end_stage(stage, made)] if made else []

    def install_charts(self, after: list[Resource]) -> list[Resource]:
        releases: dict[str, Resource] = {}
        for key in TopologicalSorter({key: chart.after for key, chart in self._charts.items()}).static_order():
            releases[key] = self._install(key, [*after, *(releases[other] for other in self._charts[key].after)])
        return [self._end_stage("charts", [*after, *releases.values()])]

    def hold_unlisted(self) -> list[Resource]:
        return [self._hold(one) for one in self._saved.unlisted if one.name in self._plan.held]

    def finish(self) -> Step:
        step = self._step("done", self._custody.finish)
        if self._plan.leaving_objects or self._plan.leaving_releases:
            found = "This run has not finished with the apps, so it removes none"
            return replace(step, stops_deletes=f"{found}. Run pulumi up again, without --target.")
        return step

    def _manifests(self, stage: str) -> dict[Identity, Manifest]:
        def stage_of(identity: Identity) -> str:
            if not identity.is_built_in:
                return "custom-resources"
            return "namespaces" if identity.qualified_kind == "namespace" else "objects"

        return {identity: one for identity, one in self._bundle.objects.items() if stage_of(identity) == stage}

    def _announce(self) -> None:
        """Says what happens to the objects that Pulumi shows as retained."""
        last = self._saved.summary
        removed = last.plan.held if last.finished else []
        unlisted = (one.identity for one in self._saved.unlisted if one.name not in removed)
        leaving = [str(identity) for identity in unlisted if identity.kind not in HOLD_DATA]
        if leaving and last.finished != self._plan.revision:
            log.info(
                f"Remove from apps.manifests: {', '.join(leaving)}. Keelyard deletes what it made, unless a chart or "
                "an add-on has it by then, and puts back what it took over."
            )

    def _with_api(self, step: str, work: Work) -> hooks.Work:
        async def run(say: Say) -> None:
            await work((await self._run.applier(f"apps-{step}", say)).api)

        return run

    def _own_step(self, name: str, action: Call | Note) -> Step:
        return Step(f"apps-{name}", action, subject=self._name, parent=self)

    def _step(self, name: str, work: Work) -> Step:
        """Returns work that runs once for each revision of the plan."""
        return self._own_step(name, Call(self._with_api(name, work), str(self._plan.revision)))

    def _end_stage(self, name: str, after: list[Resource]) -> Resource:
        """Without this, the state would list every object of one stage under every object of the next."""
        return self._run.steps.declare(self._own_step(name, Note(name)), self, after=after)

    def _apply(self, identity: Identity, manifest: Manifest, after: list[Resource]) -> Resource:
        name = resource_name(self._name, identity)
        own = ResourceOptions(depends_on=after, retain_on_delete=True)
        if saved := self._saved.listed.get(identity):
            own.aliases = [Alias(name=saved.name, type_=saved.type)]
            # To create what the state has is to replace it, and Pulumi has retained the old one.
            clear = self._with_api("replace", partial(self._custody.before_replacing, identity=identity))
            own.hooks = self._run.steps.hook(name, clear, update=False)
        return apply(name, manifest, self._options.merge(own))

    def _hold(self, saved: SavedObject) -> Resource:
        """Declares an unlisted object as it was, so that Pulumi retains it. The next edit of the apps drops it."""

        async def never_create(_: Say) -> None:
            raise Failure(f"The refresh found the {saved.identity} gone, as it should be. Run pulumi up again.")

        guard = self._run.steps.hook(saved.name, never_create, update=False)
        own = ResourceOptions(retain_on_delete=True, ignore_changes=list(saved.inputs), hooks=guard)
        return declare(saved.name, saved.inputs, self._options.merge(own))

    def _install(self, name: str, after: list[Resource]) -> Resource:
        """Declares a Release. A Chart would drop Helm's hooks, and fail a preview while the API is down."""
        chart = self._charts[name]
        inputs = {
            "name": name,
            "namespace": chart.namespace,
            "chart": chart.chart,
            "version": chart.version,
            "repositoryOpts": {"repo": chart.repository} if chart.repository else None,
            "values": Output.secret(self._bundle.values[name]),
            "allowNullValues": True,
            # Without a network, a chart that waited for its pods could keep back the custom resource that brings one.
            "skipAwait": self._run.config.kubernetes.cni == "none",
            "maxHistory": 10,
        }
        release = Release(chart.namespace, name)
        resource = self._saved.resource_of(release)
        is_installed = release in self._saved.summary.releases
        work = self._custody.before_upgrade if is_installed else helm.require_free
        guard = self._run.steps.hook(resource, self._with_api("chart", partial(work, release=release)))
        own = ResourceOptions(depends_on=after, additional_secret_outputs=["values", "manifest"], hooks=guard)
        return CustomResource("kubernetes:helm.sh/v3:Release", resource, inputs, self._options.merge(own))

    async def _render(self, release: Release) -> set[Identity] | None:
        """Asks the provider for `helm template`."""
        chart = self._charts[release.name]
        options = {
            "chart": chart.chart,
            "version": chart.version,
            "fetch_opts": {"repo": chart.repository or ""},
            "release_name": release.name,
            "namespace": release.namespace,
            "values": self._bundle.values[release.name],
            "skip_crd_rendering": True,
        }
        arguments, through = {"jsonOpts": json.dumps(options)}, InvokeOptions(provider=self._provider)
        try:
            rendered = await runtime.invoke_async("kubernetes:helm:template", arguments, through)
        except Exception:  # the SDK has no narrower one. The install says what is wrong, and Helm adopts nothing
            return None
        return {identity for one in rendered.get("result", ()) for identity, _ in helm.objects_in(one, release)}
