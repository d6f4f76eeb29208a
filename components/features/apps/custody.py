"""The steps around the apps that decide what may be deleted. They use no Pulumi.

Pulumi deletes no object of a manifest: it can't know whether Keelyard made it, or whether a chart has it by then. And
before Pulumi has Helm upgrade or uninstall a chart, Helm is told what must stay.
"""

import gzip
import json
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial

from ...addons.files import Manifest
from ...digest import digest
from ...failure import Failure
from ...live.membership.api import Api
from . import fields, helm, live
from .files import HOLD_DATA, ObjectId
from .plan import AppsPlan, Release

_NOTES = ObjectId("", "ConfigMap", "kube-system", "keelyard-apps")
_LEFT_AS_THEY_ARE = ("PersistentVolumeClaim", "PersistentVolume")  # an earlier size or reclaim policy could do harm


def _manifest(identity: ObjectId, data: dict[str, str]) -> Manifest:
    metadata = {"name": identity.name, "namespace": identity.namespace}
    return {"apiVersion": "v1", "kind": identity.kind, "metadata": metadata, "data": data}


def _place_of_original(found: Manifest) -> ObjectId:
    """Returns the Secret that holds it, as the original may be one too. A uid keeps it from a later namesake."""
    return ObjectId("", "Secret", "kube-system", f"keelyard-original-{digest(found['metadata']['uid'])}")


@dataclass
class Ledger:
    """Notes which objects Keelyard made, and how those were that it took over.

    The notes are in the cluster. So they are written before the change that they describe, and a snapshot has both.
    """

    api: Api
    made: set[ObjectId]
    taken_over: set[ObjectId]

    @classmethod
    async def read(cls, api: Api) -> "Ledger":
        data = (await live.find(api, _NOTES) or {}).get("data", {})
        made, taken_over = ({ObjectId(*one) for one in json.loads(data.get(key, "[]"))} for key in ("made", "taken"))
        return cls(api, made, taken_over)

    async def save(self) -> None:
        data = {"made": json.dumps(sorted(self.made)), "taken": json.dumps(sorted(self.taken_over))}
        await live.apply(self.api, _manifest(_NOTES, data))

    def knows(self, identity: ObjectId) -> bool:
        return identity in self.made or identity in self.taken_over

    def has_made(self, found: Manifest) -> bool:
        if live.among(found, self.taken_over) or not fields.is_applied(found):
            return False
        return live.among(found, self.made) or fields.looks_made(found)

    def note(self, identity: ObjectId, *, made: bool) -> None:
        self.forget(identity)
        (self.made if made else self.taken_over).add(identity)

    def forget(self, identity: ObjectId) -> None:
        self.made.discard(identity)
        self.taken_over.discard(identity)

    async def keep_original(self, found: Manifest) -> None:
        packed = b64encode(gzip.compress(json.dumps(fields.content(found)).encode())).decode()
        await live.apply(self.api, _manifest(_place_of_original(found), {"object": packed}))

    async def original(self, found: Manifest) -> Manifest | None:
        secret = await live.find(self.api, _place_of_original(found))
        return secret and dict(json.loads(gzip.decompress(b64decode(secret["data"]["object"]))))


async def _delete(api: Api, objects: Collection[ObjectId], *, waits_for_pods: bool) -> None:
    await live.spare_claims_of_stateful_sets(api, objects)
    # Custom resources go first, while the controllers that their finalizers wait for still run.
    await live.delete(api, sorted(objects, key=lambda one: one.is_built_in), waits_for_pods=waits_for_pods)


@dataclass
class Custody:
    """Carries out a plan. Each step may be repeated, and all run again after a run that has not finished.

    :param addons: The objects that Keelyard applies itself.
    :param render: Returns the objects that a chart is about to install, or None if it can't tell.
    """

    plan: AppsPlan
    addons: Collection[ObjectId]
    render: Callable[[Release], Awaitable[set[ObjectId] | None]]
    warn: Callable[[str], object]
    _moving: set[ObjectId] = field(default_factory=set)  # from a chart that stays to another

    @property
    def _listed(self) -> set[ObjectId]:
        return {*self.plan.objects, *self.addons}

    async def note(self, api: Api, objects: Collection[ObjectId], saved: Mapping[ObjectId, Manifest]) -> None:
        """Notes whose these objects are, just before they are applied. `saved` is what Pulumi has last applied."""
        ledger = await Ledger.read(api)
        returning = set(self.plan.returning_objects)
        new = [one for one in objects if one not in saved or one in returning or not ledger.knows(one)]
        found = await live.look(api, new)
        for identity in new:
            existing = found.get(identity)
            if existing is None:
                ledger.note(identity, made=True)
            elif fields.is_applied(existing):
                ledger.note(identity, made=ledger.has_made(existing))
            else:
                if identity.kind not in _LEFT_AS_THEY_ARE:
                    await ledger.keep_original(existing)
                own_charts = (*self.plan.releases, *self.plan.leaving_releases)
                ledger.note(identity, made=helm.owner_of(existing) in own_charts)
        if new:
            await ledger.save()
        for identity in returning.intersection(objects):  # Pulumi takes it for unchanged
            await live.apply(api, saved[identity], fields.APPLIER)

    async def hand_over(self, api: Api) -> None:
        """Lets each new or changed chart adopt what it wants of the objects that this edit sets free."""
        changed = [release for release in self.plan.releases if release.name in self.plan.changed_charts]
        if not changed:
            return
        installed = {
            one: helm.objects_of(await helm.records(api, one)) for one in (*changed, *self.plan.leaving_releases)
        }
        unlisted = await live.look(api, self.plan.leaving_objects)
        givers = [release for release, objects in installed.items() if objects]
        if not unlisted and (not givers or len(installed) == 1):
            return
        wanted = {release: await self.render(release) for release in changed}

        free: dict[ObjectId, Release | None] = {}
        ledger = await Ledger.read(api)
        for identity, found in unlisted.items():
            # A chart would later delete what Keelyard only took over.
            if not live.among(found, self._listed) and (identity.kind in HOLD_DATA or ledger.has_made(found)):
                free[identity] = None
        for release in givers:
            if (still_wanted := wanted.get(release, set())) is not None:
                free |= dict.fromkeys(installed[release] - still_wanted, release)

        for release, objects in wanted.items():
            offered = [identity for identity, giver in free.items() if giver != release]
            for identity, found in (await live.look_for_shared(api, offered, objects or ())).items():
                giver = free[identity]
                if giver in changed:
                    if live.among(found, wanted[giver] or ()):
                        continue
                    self._moving.add(identity)
                await live.patch(api, found, helm.ownership(release))

    async def before_upgrade(self, api: Api, release: Release) -> None:
        """Keeps the upgrade from deleting what holds data, or belongs elsewhere by now."""
        objects = helm.objects_of(await helm.records(api, release))
        kept = await live.look(api, (one for one in objects if one.kind in HOLD_DATA))
        kept |= await live.look_for_shared(api, objects, self._listed | self._moving)
        for found in kept.values():
            if found["metadata"].get("annotations", {}).get(helm.POLICY) != "keep":
                await live.patch(api, found, helm.KEEP)
        await live.spare_claims_of_stateful_sets(api, objects)

    async def before_replacing(self, api: Api, identity: ObjectId) -> None:
        """Deletes an object whose edit needs a new one, such as a Job, if Keelyard made it."""
        found = await live.find(api, identity)
        if found and identity.kind not in HOLD_DATA and (await Ledger.read(api)).has_made(found):
            await _delete(api, [identity], waits_for_pods=True)

    async def finish(self, api: Api) -> None:
        """Removes the objects that have left the manifests, and readies the charts that have left for Pulumi."""
        for identity, found in (await live.look(api, self._moving)).items():
            if identity.kind not in HOLD_DATA:
                await live.patch(api, found, {"metadata": {"annotations": {helm.POLICY: None}}})
        if not self.plan.leaving_objects and not self.plan.leaving_releases:
            return
        in_charts: set[ObjectId] = set()
        for release in self.plan.releases:
            in_charts |= helm.objects_of(await helm.records(api, release))
        for release in self.plan.leaving_releases:
            await self._before_uninstall(api, release, self._listed | in_charts)
        if self.plan.leaving_objects:
            await self._remove_objects(api, in_charts)

    async def _before_uninstall(self, api: Api, release: Release, wanted: Collection[ObjectId]) -> None:
        if records := await helm.records(api, release):
            record = records[0]
            objects = helm.objects_of([record])
            kept = {one for one in objects if one.kind in HOLD_DATA}
            kept.update(await live.look_for_shared(api, objects - kept, wanted))
            if kept:
                await live.patch(api, record.secret, record.keeping(kept))
            await live.spare_claims_of_stateful_sets(api, objects - kept)

    async def _remove_objects(self, api: Api, in_charts: Collection[ObjectId]) -> None:
        ledger = await Ledger.read(api)
        listed = self._listed
        leaving = await live.look(api, self.plan.leaving_objects)
        doomed, originals, renamed = [], [], []
        for identity, found in leaving.items():
            if live.among(found, listed):  # an add-on has it now, or its file only gave it another namespace
                renamed.append(identity)
                continue
            originals.append(_place_of_original(found))
            if not fields.is_applied(found) or identity.kind in _LEFT_AS_THEY_ARE:
                continue
            if live.among(found, in_charts):
                original = await ledger.original(found)
                if original and helm.owner_of(original) == helm.owner_of(found):
                    await self._put_back(api, identity, found, original)
                else:  # the chart has just adopted it, and has set it as it wants
                    await live.rewrite(api, identity, fields.let_go)
            elif not ledger.has_made(found):
                await self._put_back(api, identity, found, await ledger.original(found))
            elif identity.kind not in HOLD_DATA:
                doomed.append(identity)
        await _delete(api, doomed, waits_for_pods=False)
        await live.delete(api, await live.look(api, originals))
        for identity in set(self.plan.leaving_objects).difference(renamed):
            ledger.forget(identity)
        await ledger.save()

    async def _put_back(self, api: Api, identity: ObjectId, found: Manifest, original: Manifest | None) -> None:
        if original is None or original["apiVersion"] != found["apiVersion"]:
            await live.rewrite(api, identity, fields.let_go)
            self.warn(
                f"apps.manifests: the {identity} stays as it is. Keelyard may not have made it, and has no note of "
                "how it was before. If you no longer need it, delete it with kubectl."
            )
            return
        try:
            await live.rewrite(api, identity, partial(fields.put_back, original=original))
        except Failure as failure:
            command = f"kubectl delete secret -n kube-system {_place_of_original(found).name}"
            raise Failure(f"{failure} To leave it as it is now, first run `{command}`.") from None
