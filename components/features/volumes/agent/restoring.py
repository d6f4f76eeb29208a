"""Brings namespaces back: first their data and settings, and after the stack file's apps, whatever is still missing."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from . import kube, objects, sources, store, swapping, turns
from .kube import Json, Stop
from .objects import CLAIM, RESTORE
from .store import Backup


class Request(NamedTuple):
    id: str  # marks what this restore has done, so that a second try skips it
    backup: str  # or `latest`
    namespaces: Sequence[str]  # empty for all that have volumes
    may_lose: Sequence[str]  # the uids of volumes, and the names of nodes


class Choice(NamedTuple):
    """What happens to one namespace's claims."""

    namespace: str
    backup: Backup
    restored: list[str]
    left: list[str]  # they have data, which nobody has given up
    is_begun: bool


def _claims_in(backup: Backup, namespace: str) -> list[str]:
    return sorted(claim for claim in backup.copies if claim.startswith(f"{namespace}/"))


def _named(name: str, backups: Sequence[Backup]) -> list[Backup]:
    """Returns those that the name may stand for."""
    return [one for one in backups if name in ("latest", one.name)]


def backup_for(namespace: str, name: str, backups: Sequence[Backup]) -> Backup:
    """`latest` passes over the backups since the namespace lost its volumes."""
    named = _named(name, backups)
    having = [one for one in named if namespace in one.namespaces]
    if not having:
        others = ", ".join(sorted({other for one in named for other in one.namespaces}))
        found = "No backup has the" if name == "latest" else f"{name} has no"
        raise Stop(f"{found} namespace {namespace}. Set restore.namespaces to some of: {others}.")
    return ([one for one in having if _claims_in(one, namespace)] or having)[-1]


def _all_with_volumes(name: str, backups: Sequence[Backup]) -> list[str]:
    having = [one for one in _named(name, backups) if one.copies]
    if not having:
        raise Stop("That backup has no volume. Name the namespaces to bring back in restore.namespaces.")
    return sorted({claim.partition("/")[0] for claim in having[-1].copies})


def choose(request: Request, backups: Sequence[Backup], live: Iterable[Json]) -> list[Choice]:
    """`live` has the cluster's namespaces, claims, volumes and nodes."""
    if not _named(request.backup, backups):
        newest = ", ".join(one.name for one in backups[-5:])
        found = f"The bucket has no backup {request.backup}. Its newest are {newest}."
        raise Stop(found if backups else "The bucket has no backup of this cluster's volumes. Check backup.s3.")
    known = {(one["kind"], kube.title(one) if one["kind"] == CLAIM else one["metadata"]["name"]): one for one in live}

    def volume_of(claim: str) -> Json:
        return known.get(("PersistentVolume", known.get((CLAIM, claim), {}).get("spec", {}).get("volumeName")), {})

    def may_go(volume: Json) -> bool:
        node = sources.node_of(volume)
        is_lost = bool(node) and ("Node", node) not in known
        return is_lost or node in request.may_lose or volume["metadata"]["uid"] in request.may_lose

    choices = []
    for namespace in request.namespaces or _all_with_volumes(request.backup, backups):
        begun_for, _, pinned = kube.notes(known.get(("Namespace", namespace), {})).get(RESTORE, "").partition(" ")
        is_begun = begun_for == request.id
        backup = backup_for(namespace, pinned if is_begun else request.backup, backups)
        due = [one for one in _claims_in(backup, namespace) if kube.notes(volume_of(one)).get(RESTORE) != request.id]
        left = [claim for claim in due if volume_of(claim) and not may_go(volume_of(claim))]
        choices.append(Choice(namespace, backup, [claim for claim in due if claim not in left], left, is_begun))
    return choices


def refusal(request: Request, choices: Sequence[Choice]) -> str:
    """Refuses a restore that would end well and bring no data back, for a named namespace or for all."""
    idle = [one for one in choices if one.left and not one.restored and not one.is_begun]
    if not idle or (not request.namespaces and len(idle) < len(choices)):
        return ""
    return (
        f"These claims have data now, so none would be restored: {', '.join(c for one in idle for c in one.left)}. "
        "To put the backup's data in its place, add them to maintenance.allowDataLoss."
    )


def _saved(choice: Choice) -> list[Json]:
    return list(store.content_of(choice.backup)["objects"][choice.namespace])


def _report(choices: Iterable[Choice]) -> Json:
    restored: Json = {}
    left, empty = list[str](), list[str]()
    for choice in choices:
        restored |= {claim: choice.backup.copies[claim]._asdict() for claim in choice.restored}
        left += choice.left
        claims = (kube.title(item) for item in _saved(choice) if item["kind"] == CLAIM)
        empty += [claim for claim in claims if claim not in choice.backup.copies]
    return {"restored": restored, "left": left, "withoutData": empty}


def _chosen(request: Request) -> list[Choice]:
    return choose(request, store.backups(), kube.listed("namespaces,pvc,pv,nodes", "-A"))


def preview(request: Request) -> Json:
    try:
        backups, live = store.backups(), kube.listed("namespaces,pvc,pv,nodes", "-A")
    except Stop as stop:
        return {"unseen": str(stop)}
    try:
        choices = choose(request, backups, live)
    except Stop as stop:
        return {"refusal": str(stop)}
    return {**_report(choices), "refusal": refusal(request, choices)}


def as_preferences(details: Json) -> Json:
    """Returns the place for a volume that no pod asks for yet. The nodes may have changed since the backup."""
    place = details["place"]
    required = place.get("affinity", {}).get("nodeAffinity", {}).get("requiredDuringSchedulingIgnoredDuringExecution")
    terms = list(required["nodeSelectorTerms"]) if required else []
    for labels in filter(
        None, (place.get("nodeSelector"), details["node"] and {"kubernetes.io/hostname": details["node"]})
    ):
        terms.append({"matchExpressions": [{"key": key, "operator": "In", "values": [labels[key]]} for key in labels]})
    preferred = [{"weight": 100, "preference": term} for term in terms]
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    return {"affinity": affinity, "tolerations": place.get("tolerations", [])}


def _require_class(claim: Json) -> None:
    if (name := claim["spec"].get("storageClassName")) and not kube.find("storageclass", name):
        raise Stop(
            f"{kube.title(claim)} needs the storage class {name}, which this cluster lacks. Install that in a run "
            "without `restore` and without this namespace's apps. Then add both."
        )


def _restore_volumes(request: Request, choice: Choice) -> None:
    details, namespace = store.content_of(choice.backup)["details"], choice.namespace
    claims = [item for item in _saved(choice) if item["kind"] == CLAIM]
    claims += map(
        objects.as_manifest, kube.listed("pvc", "-n", namespace, "--show-managed-fields")
    )  # it may have grown
    manifests = {kube.title(claim): claim for claim in claims}
    by_pod: dict[str, list[str]] = {}
    for claim in choice.restored:
        _require_class(manifests[claim])
        by_pod.setdefault(details[claim]["pod"], []).append(claim)
    for group in by_pod.values():
        first = details[group[0]]
        pods = sources.pods_of(manifests[group[0]], kube.listed("pods", "-n", namespace))
        # A pod that runs may keep the new volume off its own node, by its anti-affinity.
        waiting = next((pod for pod in pods if not pod["spec"].get("nodeName")), None)
        place = sources.place_of(waiting) if waiting else as_preferences(first)
        copies = choice.backup.copies
        targets = [swapping.Target(manifests[one], copies[one], details[one]["root"]) for one in group]
        for volume in swapping.fill(targets, place, first["user"], request.id):
            swapping.swap(volume)


def _open_namespace(request: Request, choice: Choice) -> None:
    """Notes the backup there, so that `latest` goes on meaning that one."""
    name = choice.namespace
    if not kube.wait(300, lambda: "deletionTimestamp" not in kube.find("namespace", name).get("metadata", {})):
        raise Stop(f"The namespace {name} is still being deleted. kubectl describe namespace says what holds it.")
    objects.make([item for item in _saved(choice) if item["kind"] == "Namespace"])
    kube.patch("namespace", name, {"metadata": {"annotations": {RESTORE: f"{request.id} {choice.backup.name}"}}})
    kube.wait(60, lambda: kube.find("serviceaccount", "default", name))  # no pod is admitted without it


def _missing(choice: Choice) -> list[Json]:
    live, _ = objects.read("-n", choice.namespace)
    return objects.missing((item for item in _saved(choice) if item["kind"] != "Namespace"), live)


def restore_data(request: Request) -> Json:
    choices = _chosen(request)
    if why_not := refusal(request, choices):
        raise Stop(why_not)
    for choice in choices:
        kube.say(f"restoring the namespace {choice.namespace} from {choice.backup.name}")
        _open_namespace(request, choice)
        objects.make([item for item in _missing(choice) if objects.is_setting(item)])
        _restore_volumes(request, choice)
    return _report(choices)


def restore_objects(request: Request) -> Json:
    """Goes by the namespaces that `restore_data` has marked, as `latest` may mean another backup by now."""
    marks = {one["metadata"]["name"]: kube.notes(one).get(RESTORE, "") for one in kube.listed("namespaces")}
    marked = [name for name, mark in marks.items() if mark.startswith(f"{request.id} ")]
    for choice in _chosen(request._replace(backup="latest", namespaces=request.namespaces or marked)):
        if choice.restored:  # its app would start on an empty volume
            raise Stop(f"{choice.restored[0]} has lost its restored volume. Remove `restore`, and then restore again.")
        kube.say(f"making the missing objects of {choice.namespace}")
        objects.make(_missing(choice))
    turns.note(restored=request.id)
    return {}
