"""Takes a backup: each volume's files, and then the objects of all namespaces."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from . import kube, mover, objects, sources, store
from .kube import Json, Stop
from .sources import AFTER, BEFORE, Source
from .store import Backup, Copy

_CLUSTERS_OWN = ("kube-system", "kube-public", "kube-node-lease")
_NO_USER = (
    "Its namespace lets no pod run as root, and no pod says which user may read it. Start a pod that mounts it and "
    "sets runAsUser, or give the namespace the level baseline."
)


@dataclass
class Work:
    """A backup that is being taken.

    :param details: By claim, what a restore needs beside the data: the pod, its place and user, and the folder's mode.
    :param problems: By claim, why it was not copied and what to do.
    """

    kind: str
    earlier: list[Backup]
    name: str = field(default_factory=lambda: time.strftime("volumes-%Y%m%d-%H%M%S", time.gmtime()))
    deadline: float = field(default_factory=lambda: time.monotonic() + mover.LONGEST)
    copies: dict[str, Copy] = field(default_factory=dict)
    details: dict[str, Json] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)

    @property
    def seconds_left(self) -> float:
        return max(1, self.deadline - time.monotonic())

    def last_of(self, claim: str) -> tuple[Copy, Json] | None:
        for backup in reversed(self.earlier):
            if claim in backup.copies:
                return backup.copies[claim], store.content_of(backup)["details"][claim]
        return None


def _run_hook(work: Work, pod: Json, hook: str) -> None:
    if command := kube.notes(pod).get(hook):
        words = ("exec", "-n", pod["metadata"]["namespace"], pod["metadata"]["name"], "--", "sh", "-ec", command)
        ran = kube.run(kube.command(*words), seconds=max(work.seconds_left, 300))
        if ran.returncode:
            said = kube.last_line(ran.stderr.rpartition("command terminated")[0] or ran.stderr)
            raise Stop(f"The hook {hook} of {kube.title(pod)} failed. Fix that annotation. It said: {said}")


@contextmanager
def _between_hooks(work: Work, pod: Json) -> Iterator[None]:
    """The second hook runs even if the first fails, as it may be what unlocks a database."""
    try:
        _run_hook(work, pod, BEFORE)
        yield
    finally:
        _run_hook(work, pod, AFTER)


def _copy(work: Work, source: Source) -> None:
    """Tries as root, and then as the app's user, whom Pod Security or an NFS server may insist on."""
    kube.say(f"backing up {source.title}")
    details: Json = {"pod": source.title, "place": {}, "user": None}
    if source.pod:
        pod = source.pod
        details = {"pod": kube.title(pod), "place": sources.place_of(pod), "user": sources.user_of(pod)}
    elif last := work.last_of(source.title):
        details = last[1]
    place = {"nodeName": source.node, "tolerations": [{"operator": "Exists"}]} if source.node else details["place"]
    repository = store.of_claim(source.title)
    repository.make()

    def attempt(user: Json | None) -> None:
        with mover.started([source.claim], place, user, writes=False) as reader:
            is_hooked = source.is_in_use and BEFORE in kube.notes(source.pod)
            snapshot, size, root = reader.back_up(repository, work.seconds_left, is_hooked=is_hooked)
        work.copies[source.title] = Copy(snapshot, size, work.name, store.newest_suffix())
        work.details[source.title] = {**details, "node": source.node, "root": root}

    try:
        attempt(None)
    except Stop as stop:
        if isinstance(stop, mover.Refused) and not details["user"]:
            raise Stop(_NO_USER) from None
        attempt(details["user"])


def copy_volumes(work: Work, all_sources: Sequence[Source]) -> None:
    """A volume that fails stops no other. A pod's volumes are all copied between one run of its hooks."""
    groups: dict[str, list[Source]] = {}
    for source in all_sources:
        if source.obstacle:
            work.problems[source.title] = source.obstacle
        else:
            groups.setdefault(kube.title(source.pod) if source.is_in_use else f"{source.title} idle", []).append(source)
    for group in groups.values():
        try:
            with _between_hooks(work, group[0].pod if group[0].is_in_use else {}):
                for source in group:
                    try:
                        _copy(work, source)
                    except Stop as stop:
                        work.problems[source.title] = str(stop)
        except Stop as stop:
            work.problems |= {source.title: str(stop) for source in group}


def save(work: Work, all_sources: Sequence[Source]) -> None:
    """A volume that was not copied keeps its last copy, or some bad days in a row would cost it all of them."""
    for source in all_sources:
        if source.title not in work.copies and (last := work.last_of(source.title)):
            work.copies[source.title], work.details[source.title] = last
    kube.say("saving the objects")
    items, gap = objects.read("-A")
    if gap:
        work.problems["Some objects"] = f"They could not be listed. Fix their API. kubectl said: {gap}"
    with_data = {claim.partition("/")[0] for claim in work.copies}
    saved = {}
    for namespace in kube.listed("namespaces", "--show-managed-fields"):
        name = namespace["metadata"]["name"]
        # One that is being deleted has lost some of its objects, and must not hide the last whole backup.
        if (name in with_data or name not in _CLUSTERS_OWN) and "deletionTimestamp" not in namespace["metadata"]:
            saved[name] = [objects.as_manifest(namespace)]
    for item in filter(objects.is_kept, items):
        saved.get(item["metadata"]["namespace"], []).append(objects.as_manifest(item))
    claims = {kube.title(item) for of_one in saved.values() for item in of_one if item["kind"] == objects.CLAIM}
    backup = Backup(work.name, work.kind, tuple(saved), {key: work.copies[key] for key in work.copies.keys() & claims})
    store.add(backup, {"format": 1, "objects": saved, "details": work.details})
