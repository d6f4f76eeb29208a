"""Gives a claim a volume with restored data.

The data goes into a new volume, which the claim gets only once it is whole. So no app sees an empty or a half-filled
one, and nothing is overwritten: the claim's old volume is kept.
"""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple

from . import kube, mover, objects, sources, store
from .kube import Json, Stop
from .objects import CLAIM, OWN, RESTORE

_WAITING = "keelyard/waits-for"  # on a filled volume: its claim's manifest, and its own reclaim policy
_RETAIN = {"spec": {"persistentVolumeReclaimPolicy": "Retain"}}
_DELETE = {"spec": {"persistentVolumeReclaimPolicy": "Delete"}}


class Target(NamedTuple):
    claim: Json  # its manifest
    copy: store.Copy
    root: Sequence[str]


def _spare_claim(claim: Json) -> Json:
    metadata = {"generateName": "keelyard-restore-", "namespace": claim["metadata"]["namespace"]}
    metadata |= {"labels": {OWN: "true"}, "annotations": kube.notes(claim)}
    return kube.create({"apiVersion": "v1", "kind": CLAIM, "metadata": metadata, "spec": claim["spec"]})


def _volume_of(claim: Json) -> Json:
    name = kube.find("pvc", claim["metadata"]["name"], claim["metadata"]["namespace"]).get("spec", {}).get("volumeName")
    return kube.find("pv", name) if name else {}


def _discard_spare(spare: Json) -> None:
    """Deletes it with its volume, unless that is filled, or was made by hand."""
    volume = _volume_of(spare)
    if _WAITING not in kube.notes(volume) and "pv.kubernetes.io/provisioned-by" in kube.notes(volume):
        kube.patch("pv", volume["metadata"]["name"], _DELETE)
    metadata = spare["metadata"]
    kube.kubectl("delete", "pvc", "-n", metadata["namespace"], metadata["name"], "--ignore-not-found", seconds=300)


@contextmanager
def new_volumes(claims: Sequence[Json], place: Json, user: Json | None) -> Iterator[tuple[mover.Mover, list[Json]]]:
    """Makes a volume like each claim's. One pod mounts them all, so that local ones share a node."""
    with ExitStack() as stack:
        spares = []
        for claim in claims:
            spares.append(_spare_claim(claim))
            stack.callback(_discard_spare, spares[-1])
        try:
            writer = stack.enter_context(mover.started(spares, place, None, writes=True))
        except mover.Refused:
            if not user:
                raise
            writer = stack.enter_context(mover.started(spares, place, user, writes=True))
        yield writer, spares


def fill(targets: Sequence[Target], place: Json, user: Json | None, restore: str) -> list[Json]:
    """Returns the new volumes, which wait for `swap`."""
    names = []
    with new_volumes([target.claim for target in targets], place, user) as (writer, spares):
        for number, target in enumerate(targets):
            kube.say(f"restoring {kube.title(target.claim)}")
            repository = store.of_claim(kube.title(target.claim), target.copy.suffix)
            writer.restore(number, repository, target.copy.snapshot, target.root)
        for target, volume in zip(targets, map(_volume_of, spares), strict=True):
            waiting = json.dumps([target.claim, volume["spec"]["persistentVolumeReclaimPolicy"]])
            names.append(volume["metadata"]["name"])
            kube.patch("pv", names[-1], {**_RETAIN, "metadata": {"annotations": {_WAITING: waiting, RESTORE: restore}}})
    return [kube.find("pv", name) for name in names]


def _take_away(claim: Json, *, forgets_volume: bool) -> None:
    """Deletes the claim and its pods, and keeps its data."""
    name, namespace, uid = (claim["metadata"][key] for key in ("name", "namespace", "uid"))
    if volume := _volume_of(claim):
        kube.patch("pv", volume["metadata"]["name"], _RETAIN)
    kube.kubectl("delete", "pvc", "-n", namespace, name, "--wait=false", "--ignore-not-found")
    node = sources.node_of(volume) if volume else ""
    if node and (forgets_volume or not kube.find("node", node)):  # its data goes with that machine
        kube.kubectl("delete", "pv", volume["metadata"]["name"], "--wait=false")
    if pods := [pod["metadata"]["name"] for pod in sources.pods_of(claim, kube.listed("pods", "-n", namespace))]:
        kube.kubectl("delete", "pods", "-n", namespace, *pods, "--wait=false", "--ignore-not-found")
    if not kube.wait(600, lambda: kube.find("pvc", name, namespace).get("metadata", {}).get("uid") != uid):
        raise Stop(
            f"The old claim {namespace}/{name} has not ended. See kubectl describe pvc for the pod that holds it."
        )


def swap(volume: Json, *, forgets_old_volume: bool = False) -> None:
    """The volume is reserved first. A StatefulSet makes its claim again at once, and that must get no empty one."""
    manifest, policy = json.loads(kube.notes(volume)[_WAITING])
    name, namespace, own = manifest["metadata"]["name"], manifest["metadata"]["namespace"], volume["metadata"]["name"]
    kube.say(f"giving {namespace}/{name} its volume")
    claim = kube.find("pvc", name, namespace)
    if claim.get("spec", {}).get("volumeName") != own:
        reserved = {"namespace": namespace, "name": name, "uid": None, "resourceVersion": None}
        kube.patch("pv", own, {"spec": {"claimRef": reserved}})
        if claim.get("spec", {}).get("volumeName"):
            _take_away(claim, forgets_volume=forgets_old_volume)
        objects.make([{**manifest, "spec": {**manifest["spec"], "volumeName": own}}])
    kube.wait(120, lambda: kube.find("pvc", name, namespace).get("status", {}).get("phase") == "Bound")
    if _volume_of(manifest).get("metadata", {}).get("name") != own:
        raise Stop(
            f"{namespace}/{name} did not take the volume {own}, which has its data. Someone has made that claim with "
            "another class, size or access mode. Stop its app, and delete the claim."
        )
    kube.patch(
        "pv", own, {"metadata": {"annotations": {_WAITING: None}}, "spec": {"persistentVolumeReclaimPolicy": policy}}
    )


def _settle(volume: Json) -> None:
    """Finishes a swap that had begun. If the claim still has its old volume, the app may have written to it since."""
    metadata, own = json.loads(kube.notes(volume)[_WAITING])[0]["metadata"], volume["metadata"]["name"]
    claim = kube.find("pvc", metadata["name"], metadata["namespace"])
    has_other_volume = claim.get("spec", {}).get("volumeName", own) != own
    if has_other_volume and "deletionTimestamp" not in claim["metadata"]:
        # It is then a volume that nothing claims, which `keelyard status` lists.
        released = {"claimRef": {"uid": volume["metadata"]["uid"]}}
        kube.patch("pv", own, {"metadata": {"annotations": {_WAITING: None, RESTORE: None}}, "spec": released})
    else:
        swap(volume)


def tidy() -> None:
    """Deals with what a run that was cut short has left."""
    kube.kubectl("delete", "pods", "-A", "-l", OWN, "--wait=false")
    for spare in kube.listed("pvc", "-A", "-l", OWN):
        with suppress(Stop):
            _discard_spare(spare)
    for volume in kube.listed("pv"):
        if _WAITING in kube.notes(volume):
            with suppress(Stop):  # as when its namespace is gone. That must stop no backup
                _settle(volume)
