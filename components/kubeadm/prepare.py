"""The steps that run on all machines at once, because they disturb nothing."""

from typing import Any

from pulumi import Output

from ..config.nodes import slot
from ..config.operations import S3, Backup
from ..digest import digest
from ..engine.site import Machine
from ..engine.step import Data, Script, Step, run_scripts
from ..live.health.machines import BACKUP_SLACK
from ..ssh import script
from ..ssh.client import Say
from ..ssh.script import shared
from . import backup_keys, copies, runtime
from .identity import Identity
from .run import Run, scripts


def prepare(run: Run, machine: Machine) -> Step:
    """Installs the runtime, packages and images. On a member it only downloads.

    A worker's upkeep is short, so it is part of this step.
    """

    async def plan_ahead(say: Say) -> Data:
        """These only save time, so a change to them is no reason to run again."""
        founds = not (run.config.join or run.last.has_cluster) and machine is run.control_planes[0]
        return {"IMAGES": run.addons.first_images(machine.node), "FOUNDS": founds}

    parts = [installation(run, machine)]
    if not machine.node.is_control_plane:
        parts.append(upkeep_script(run, machine))
    return Step("prepare", run_scripts(machine.login, *parts, decide=plan_ahead), is_verified=True)


def upkeep(run: Run, machine: Machine) -> Step:
    """Sets up admins' keys, security updates, backups and the renewal of certificates."""
    return Step("upkeep", run_scripts(machine.login, upkeep_script(run, machine)), is_verified=True)


def installation_libraries(machine: Machine) -> list[str]:
    source = ("lib/prepared",) if machine.node.pool.prepared else ("lib/package-keys", "lib/packages")
    own = scripts("lib/resolver", *source, "lib/system", "lib/images", "lib/download")
    return [*shared("apt", "units", "next-boot", "host-checks"), *own]


def installation(run: Run, machine: Machine) -> Script:
    data = {
        **run.basics(machine),
        **runtime.system(machine.node, run.kubernetes),
        **runtime.requirements(machine.node, run.kubernetes),
        "SECURITY_UPDATES": run.config.maintenance.security_updates,
        "IMAGES": [],
        "FOUNDS": False,
    }
    files = [*installation_libraries(machine), *scripts("prepare")]
    return Script("prepare", files, data, triggers=[machine.id], seconds=1500, secret=run.hides_settings)


def _program(name: str, values: dict[str, script.Value]) -> script.Program:
    return script.Program(f"kubeadm/scripts/programs/{name}.sh", values)


def bucket_variables(s3: S3 | None) -> dict[str, str | None]:
    """Returns what restic reads of the bucket from its environment."""
    return {
        "AWS_ACCESS_KEY_ID": s3.access_key.get_secret_value() if s3 else None,
        "AWS_SECRET_ACCESS_KEY": s3.secret_key.get_secret_value() if s3 else None,
        "AWS_DEFAULT_REGION": s3.known_region if s3 else None,
    }


def _heartbeat(backup: Backup) -> script.Program | None:
    if not backup.heartbeat:
        return None
    every = backup.every if backup.enabled else 0
    url = backup.heartbeat.get_secret_value()
    return _program("heartbeat", {"URL": url, "BACKUP_SECONDS": every, "SLACK": BACKUP_SLACK})


def _backups(run: Run, machine: Machine) -> dict[str, Any]:
    backup, s3 = run.config.backup, run.config.backup.s3

    def folder(identity: Identity) -> str:
        """A cluster that is recreated under the same name has another password, so it needs another folder."""
        return f"s3:{s3.endpoint}/{s3.bucket}/{run.shared.name}-{identity.cluster_id[:8]}" if s3 else ""

    def program(identity: Identity) -> script.Program:
        values = {
            **run.basics(machine),
            "KEEP": backup.keep,
            **backup_keys.for_snapshots(identity),
            "S3_FOLDER": folder(identity),
            "S3_CA_FILE": "/var/lib/keelyard/s3-ca.crt" if s3 and s3.ca_certificate else "",
            **bucket_variables(s3),
        }
        return _program("backup", values)

    backup_program: Output[script.Program] = run.identity.apply(program)
    return {
        "BACKUPS": backup.enabled,
        "BACKUP_SECONDS": backup.every,
        "BACKUP_PROGRAM": backup_program,
        "BACKUP_PLACES": backup_program.apply(lambda program: digest(program.data)),
        "S3_CA": s3 and s3.ca_certificate,
        "HEARTBEAT_PROGRAM": _heartbeat(backup),
    }


def upkeep_script(run: Run, machine: Machine) -> Script:
    data = {
        **run.basics(machine),
        "ADMIN_KEYS": run.config.ssh.authorized_keys,
        "SECURITY_UPDATES": run.config.maintenance.security_updates,
        "PACKAGES": machine.node.pool.packages,
    }
    files, is_control_plane = shared("apt", "care"), machine.node.is_control_plane
    if is_control_plane or any(machine is holder for holder in run.holders):
        data |= copies.holder_data(run)
        files += [*shared("units"), *scripts("upkeep-holder")]
    files += scripts("upkeep")
    if is_control_plane:
        renewal = {**run.basics(machine), "DAYS": 90 + slot(machine.name, 60)}  # each on a day of its own
        data |= {**_backups(run, machine), "RENEW_PROGRAM": _program("renew", renewal)}
        files += scripts("upkeep-control-plane")
    return Script("upkeep", files, data, triggers=[machine.id], seconds=900, secret=is_control_plane)
