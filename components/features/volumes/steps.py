"""Installs the volumes' backups, restores from them, and moves the volumes of a node that leaves."""

import json
import re
from dataclasses import replace

from pulumi import Output, log

from ...config import Problem
from ...config.errors import refuse
from ...config.operations import S3
from ...engine.private import run_now
from ...engine.site import Machine
from ...engine.step import Call, Script, Step, run_scripts
from ...history.describe import names
from ...history.edit import Edit
from ...kubeadm import backup_keys
from ...kubeadm.identity import Identity
from ...kubeadm.prepare import bucket_variables
from ...kubeadm.run import Run
from ...live.membership import plan as membership
from ...live.membership import steps, volumes
from ...live.membership.actions import Action, known, known_or_fail
from ...live.membership.api import Json, or_unknown
from ...live.membership.apply import Applier
from ...live.membership.observe import listed
from ...live.membership.picture import Picture, Unknown
from ...pins import PINS
from ...poll import now
from ...ssh import script
from ...ssh.client import Say
from ...ssh.shell import Shell
from . import plan
from .calls import call, restore_id, restore_request

_own = script.files_in("features/volumes/scripts")
_LONGEST_PAUSE = 600  # seconds, between two looks at whether a backup is due
_PREVIEW_SECONDS = 30


def _region(s3: S3) -> str:
    """Unlike restic, rclone doesn't read AWS's from the endpoint."""
    at_aws = re.search(r"[.-]([a-z]{2}(?:-[a-z]+)+-\d)\.amazonaws\.com", s3.endpoint)
    return s3.known_region or (at_aws[1] if at_aws else "")


def _program(run: Run, machine: Machine) -> Output[script.Program] | None:
    settings, s3 = run.config.backup.volumes, run.config.backup.s3
    if not settings or not s3:
        return None

    def program(identity: Identity, address: str) -> script.Program:
        keys = backup_keys.newest_first(identity)
        values: dict[str, script.Value] = {
            **bucket_variables(s3),
            "NODE": machine.name,
            "API_SERVER": f"https://{address}:6443",  # its own, so that the data passes no balancer
            "IMAGE": PINS.images["restic"],
            "EVERY": settings.every,
            "KEEP": settings.keep,
            "AWAITED_RESTORE": restore_id(run.edit),
            "VOLUMES_SUFFIX": keys[0].suffix,
            "VOLUMES_KEYS": json.dumps({one.suffix: one.volumes for one in keys}),
            "VOLUMES_REMOTE": f":s3:{s3.bucket}/{run.shared.name}-{identity.cluster_id[:8]}-volumes",
            "S3_ENDPOINT": s3.endpoint,
            "S3_REGION": _region(s3),
            "S3_CA_FILE": "/var/lib/keelyard/s3-ca.crt" if s3.ca_certificate else "",
        }
        return script.Program("features/volumes/scripts/volumes.sh", values)

    return Output.all(run.identity, machine.address).apply(lambda known: program(*known))


def are_used(run: Run) -> bool:
    """The steps stay once they have been used, as they must take the backups away."""
    return run.edit.has_used("volumes")


def install_backups(run: Run, machine: Machine) -> Step:
    settings = run.config.backup.volumes
    data = {
        **run.basics(machine),
        "PROGRAM": _program(run, machine),
        "SUFFIX": backup_keys.suffix_of(run.identity),
        "MODULES": script.modules("features/volumes/agent") if settings else [],
        "PAUSE": settings and min(settings.every, _LONGEST_PAUSE),
    }
    files = [*script.shared("apt", "units", "modules"), *_own("install")]
    return Step("volume-backups", run_scripts(machine.login, Script("volume-backups", files, data, [machine.id], 900)))


async def _call(run: Run, say: Say, verb: str, request: Json) -> Json:
    hosts = [await machine.login.host_to_dial() for machine in run.control_planes]
    return await call(Shell("volumes", say, patience=180), hosts, verb, request)


def _with_volumes(picture: Picture) -> Picture:
    known(picture.volumes)
    return picture


def move_volumes(run: Run) -> Step | None:
    """Moves the local volumes of the nodes that have left the file. It begins once each has found another node."""

    async def work(cluster: Applier) -> None:
        picture = await cluster.ask(_with_volumes, "volumes")
        leaving = [node for node in membership.own_nodes(picture, cluster.wanted) if node.name in run.edit.departed]
        held = {node.name: volumes.to_move(picture, node.name, cluster.wanted.may_lose) for node in leaving}
        claims = {name: [volume.claim for volume in of_node] for name, of_node in held.items() if of_node}
        if not claims:
            return
        async with steps.back_in_service_on_failure(cluster, *held):
            await cluster.do(*(action for node in leaving for action in membership.cordon(node)))
            await _call(run, cluster.say, "check-move", {"claims": [one for some in claims.values() for one in some]})
            for name, of_node in claims.items():
                await cluster.do(Action("drain", name))
                await _call(run, cluster.say, "move", {"claims": of_node})
                log.info(f"Move: {names(of_node, plan.MOST_NAMED)} left {name} with all data.")

    if not run.config.backup.volumes:
        return None
    # A node that was down in an earlier try may be back.
    return replace(run.cluster_step("move-volumes", work), must_repeat=bool(run.edit.leaving))


def with_volumes_looked_up(edit: Edit) -> Edit:
    """Asks what a restore would do, so that the preview can say it. Without an answer, the step finds out."""
    access = edit.last.access
    if not plan.is_restoring(edit) or edit.is_restoring or not access or not access.volume_backup_seconds:
        return edit

    async def ask() -> Json | Unknown:
        hosts, shell = map(access.host, access.control_planes), Shell("volumes", patience=0)
        return await or_unknown(now() + _PREVIEW_SECONDS, call(shell, hosts, "preview", restore_request(edit)))

    report = run_now(ask())
    if isinstance(report, Unknown) or "unseen" in report:
        reason = report.reason if isinstance(report, Unknown) else report["unseen"]
        log.warn(f"Keelyard could not yet check which volumes come back. The restore checks again. {reason}")
        return edit
    if report["refusal"]:
        refuse([Problem("restore.volumes", report["refusal"].removesuffix("."))])
    return replace(edit, volume_report=report)


def is_restore_asked(run: Run) -> bool:
    return bool(run.edit.asked_volumes)


def restore_volumes(run: Run) -> Step:
    """Brings back the namespaces with their data and settings. No app of the file has started in them yet."""

    async def work(say: Say) -> None:
        report = await _call(run, say, "restore-data", restore_request(run.edit))
        if report != {key: value for key, value in run.edit.volume_report.items() if key != "refusal"}:
            for sentence in plan.what_comes_back(report):
                log.info(sentence)
        for sentence in plan.what_does_not(report):
            log.warn(sentence)

    return Step("restore-volumes", Call(work, str(run.edit.planned.volume_restores), once=True))


def restore_objects(run: Run) -> Step:
    """Makes the objects that the file's apps have not. Those have brought the CRDs that they need."""

    async def work(say: Say) -> None:
        await _call(run, say, "restore-objects", restore_request(run.edit))

    return Step("restore-objects", Call(work, str(run.edit.planned.volume_restores), once=True))


def name_unrestored_volumes(run: Run) -> Step:
    """Says after a restore of etcd which volumes it has not brought back."""
    restored = restore_id(run.edit) or None

    def claim_of(volume: Json) -> str | None:
        mark, claim = (
            volume["metadata"].get("annotations", {}).get("keelyard/restore", ""),
            volume["spec"].get("claimRef"),
        )
        is_bound = volume.get("status", {}).get("phase") == "Bound"
        return f"{claim['namespace']}/{claim['name']}" if is_bound and mark != restored else None

    async def work(say: Say) -> None:
        api = (await run.applier("name-volumes", say)).api
        if claims := known_or_fail(await listed(api, claim_of, "persistentvolumes")):
            log.warn(
                f"Restore: these volumes did not go back with etcd: {', '.join(sorted(claims))}. Each has the data "
                "that it has now, or none if its machine is new. See docs/backups.md#restore-a-namespace."
            )

    return Step("name-volumes", Call(work, str(run.edit.restores), once=True))
