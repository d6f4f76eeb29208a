"""Declares the apps in order: CRDs and namespaces, Kubernetes' own kinds, charts, and then custom resources."""

import json
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from functools import partial
from graphlib import TopologicalSorter

from pulumi import (
    Alias,
    ComponentResource,
    CustomResource,
    InvokeOptions,
    Output,
    ProviderResource,
    Resource,
    ResourceOptions,
    Stash,
    log,
    runtime,
)

from ..addons.declare import apply, declare
from ..addons.files import Manifest
from ..digest import digest
from ..failure import Failure
from ..kubeadm.context import Context
from ..membership.api import Api
from ..ssh import hooks
from ..ssh.client import Say
from . import helm
from .custody import Custody
from .files import HOLD_DATA, Bundle, Identity
from .plan import Release, next_plan
from .saved import TYPE, SavedApps, SavedObject, resource_name

Work = Callable[[Api], Awaitable[None]]


class Apps(ComponentResource):
    """The manifests and charts of a stack file.

    :param addons: The objects that Keelyard applies itself.
    :param lifetime: Deleting this deletes the cluster, so the apps need no API to go with it.
    :param after: The cluster can take the apps once these are done, their CRDs and the charts' namespaces included.
    """

    def __init__(
        self,
        name: str,
        context: Context,
        bundle: Bundle,
        addons: Collection[Identity],
        provider: ProviderResource,
        lifetime: Resource | None,
        after: Sequence[Resource],
        opts: ResourceOptions | None = None,
    ) -> None:
        super().__init__(TYPE, name, None, opts)
        self._name, self._context, self._bundle, self._provider = name, context, bundle, provider
        self._charts = context.config.apps.charts
        self._options = ResourceOptions(parent=self, provider=provider, deleted_with=lifetime)
        self._saved = SavedApps(context.history.state, name, bundle.objects)
        digests = {
            Release(chart.namespace, key): digest([chart.model_dump(mode="json"), bundle.values[key]])
            for key, chart in self._charts.items()
        }
        self._plan = next_plan(self._saved.summary, bundle.objects, digests, context.history.restores)
        self._custody = Custody(self._plan, addons, self._render, log.warn)
        self._is_finished = self._saved.summary.finished == self._plan.revision
        self._announce()

        namespaces = {one: manifest for one, manifest in bundle.objects.items() if one.qualified_kind == "namespace"}
        built_in = {one: bundle.objects[one] for one in bundle.objects if one.is_built_in and one not in namespaces}
        custom = {one: manifest for one, manifest in bundle.objects.items() if not one.is_built_in}

        # It is a secret because a short value could be guessed from its chart's digest.
        planned = Stash(f"{name}-apps-plan", input=Output.secret(self._plan.text()), opts=ResourceOptions(parent=self))
        begun = self._step("hand-over", self._custody.hand_over, [*after, planned])
        ready = self._apply_all("objects", built_in, self._apply_all("namespaces", namespaces, begun))
        releases: dict[str, Resource] = {}
        for key in TopologicalSorter({key: chart.after for key, chart in self._charts.items()}).static_order():
            releases[key] = self._install(key, [ready, *(releases[other] for other in self._charts[key].after)])
        installed = self._stage("charts", [ready, *releases.values()])
        applied = self._apply_all("custom-resources", custom, installed)
        held = [self._hold(one) for one in self._saved.unlisted if one.name in self._plan.held]
        self.done = self._step("done", self._finish, [applied, *held])
        if (self._plan.leaving_objects or self._plan.leaving_releases) and not runtime.is_dry_run():
            self.done.urn.apply(self._stop_before_deletes, run_with_unknowns=True)
        self.register_outputs({"charts": sorted(releases)})

    def _announce(self) -> None:
        """Says what happens to the objects that Pulumi shows as retained."""
        last = self._saved.summary
        removed = last.plan.held if last.finished else []
        unlisted = (one.identity for one in self._saved.unlisted if one.name not in removed)
        leaving = [str(identity) for identity in unlisted if identity.kind not in HOLD_DATA]
        if leaving and not self._is_finished:
            log.info(
                f"Remove from apps.manifests: {', '.join(leaving)}. Keelyard deletes what it made, unless a chart or "
                "an add-on has it by then, and puts back what it took over."
            )

    def _with_api(self, step: str, work: Work) -> hooks.Work:
        async def run(say: Say) -> None:
            await work((await self._context.applier(f"apps-{step}", say)).api)

        return run

    def _step(self, name: str, work: Work, after: Sequence[Resource]) -> Stash:
        """Declares work that runs once for each revision of the plan."""
        mark = str(self._plan.revision)
        return hooks.task(f"{self._name}-apps-{name}", mark, self._with_api(name, work), self, after)

    def _stage(self, name: str, after: list[Resource]) -> Resource:
        """Ends a stage. Without it, the state would list every object of one under every object of the next."""
        return Stash(f"{self._name}-apps-{name}", input=name, opts=ResourceOptions(parent=self, depends_on=after))

    async def _finish(self, api: Api) -> None:
        await self._custody.finish(api)
        self._is_finished = True

    def _stop_before_deletes(self, _: object) -> None:
        """With --continue-on-error or --target, Pulumi may skip the last step and still uninstall a chart."""
        if not self._is_finished:
            hooks.stop_run(
                "This run has not finished with the apps, so it removes none. Run pulumi up again, without --target. "
                "To destroy or refresh the stack instead, leave out --run-program."
            )

    def _apply_all(self, stage: str, manifests: Mapping[Identity, Manifest], after: Resource) -> Resource:
        if not manifests:
            return after
        saved = {identity: one.inputs for identity, one in self._saved.listed.items()}
        note = partial(self._custody.note, objects=manifests, saved=saved)
        noted = self._step(f"note-{stage}", note, [after])
        return self._stage(stage, [self._apply(identity, manifest, noted) for identity, manifest in manifests.items()])

    def _apply(self, identity: Identity, manifest: Manifest, after: Resource) -> Resource:
        name = resource_name(self._name, identity)
        own = ResourceOptions(depends_on=[after], retain_on_delete=True)
        if saved := self._saved.listed.get(identity):
            own.aliases = [Alias(name=saved.name, type_=saved.type)]
            # To create what the state has is to replace it, and Pulumi has retained the old one.
            replace = self._with_api("replace", partial(self._custody.before_replacing, identity=identity))
            own.hooks = hooks.before(name, replace, update=False)
        return apply(name, manifest, self._options.merge(own))

    def _hold(self, saved: SavedObject) -> Resource:
        """Declares an unlisted object as it was, so that Pulumi retains it. The next edit of the apps drops it."""

        async def never_create(_: Say) -> None:
            raise Failure(f"The refresh found the {saved.identity} gone, as it should be. Run pulumi up again.")

        guard = hooks.before(saved.name, never_create, update=False)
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
            "skipAwait": self._context.config.kubernetes.cni == "none",
            "maxHistory": 10,
        }
        release = Release(chart.namespace, name)
        resource = self._saved.resource_of(release)
        is_installed = release in self._saved.summary.releases
        work = self._custody.before_upgrade if is_installed else helm.require_free
        guard = hooks.before(resource, self._with_api("chart", partial(work, release=release)))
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
