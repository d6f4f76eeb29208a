"""Moves the local volumes of a node that leaves. They go through the bucket, while their pods are stopped."""

from . import backing_up, kube, objects, sources, store, swapping
from .kube import Json, Stop
from .sources import Source


def _by_pod(claims: list[str]) -> list[list[Source]]:
    groups: dict[str, list[Source]] = {}
    for source in sources.in_cluster():
        if source.title in claims:
            groups.setdefault(kube.title(source.pod or source.claim), []).append(source)
    return list(groups.values())


def check(claims: list[str]) -> Json:
    """Shows that another node takes each volume, before any pod is stopped."""
    for group in _by_pod(claims):
        for source in group:
            if source.is_excluded or source.claim["spec"].get("volumeMode") == "Block":
                remedy = "To lose its data, add it to maintenance.allowDataLoss."
                raise Stop(f"{source.title} can't be moved, as it is left out of backups. {remedy}")
        kube.say(f"looking for a node for {group[0].title}")
        manifests, pod = [objects.as_manifest(source.claim) for source in group], group[0].pod
        try:
            with swapping.new_volumes(manifests, sources.place_of(pod), sources.user_of(pod)):
                pass
        except Stop as stop:
            raise Stop(f"No other node takes {group[0].title}. Add one first. {stop}") from None
    return {}


def move(claims: list[str]) -> Json:
    groups = _by_pod(claims)
    moving = [source for group in groups for source in group]
    if busy := [source for source in moving if source.is_in_use]:
        raise Stop(f"{kube.title(busy[0].pod)} still uses {busy[0].title} after the drain. Stop that pod.")
    work = backing_up.Work("move", store.backups())
    backing_up.copy_volumes(work, moving)
    for claim, problem in work.problems.items():
        raise Stop(f"{claim} was not backed up, so no volume was moved. {problem}")
    backing_up.save(work, [source for source in sources.in_cluster() if not source.is_excluded])
    for group in groups:
        targets = []
        for source in group:
            live = kube.find("pvc", source.claim["metadata"]["name"], source.claim["metadata"]["namespace"])
            copy, details = work.copies[source.title], work.details[source.title]
            targets.append(swapping.Target(objects.as_manifest(live), copy, details["root"]))
        for volume in swapping.fill(targets, details["place"], details["user"], work.name):
            swapping.swap(volume, forgets_old_volume=True)
    return {}
