"""The steps that run on all machines at once, because they disturb nothing."""

from typing import Any

from pulumi import Output, Resource, Stash

from .. import requirements
from ..config.nodes import slot
from ..digest import digest
from ..machine import Machine
from ..ssh import script
from ..ssh.step import Step, run_on
from . import copies, runtime
from .api import scripts
from .context import Context
from .hardware_steps import disks
from .identity import Identity


def prepare(context: Context, machine: Machine, *after: Resource) -> Stash:
    """A worker's upkeep is short, so it needs no resource of its own."""
    more = [] if machine.node.is_control_plane else [_upkeep(context, machine)]
    steps, hold = [installation(context, machine), *more], context.hold(machine)
    return run_on(
        machine.login, *steps, parent=context.parent, after=[machine.ready, *disks(context, machine), *after], hold=hold
    )


def installation(context: Context, machine: Machine, name: str = "prepare") -> Step:
    kubernetes = context.kubernetes
    data = {
        **context.basics(machine),
        **runtime.system(machine.node, kubernetes),
        **requirements.of(machine.node, kubernetes),
    }
    source = ("lib/prepared",) if machine.node.pool.prepared else ("lib/package-keys", "lib/packages")
    shared = ("ssh/scripts/apt", "ssh/scripts/units", "ssh/scripts/host-checks", "lib/resolver")
    files = scripts(*shared, *source, "lib/system", "lib/images", "lib/download", name)
    return Step(name, files, data, triggers=[machine.id], seconds=1500, secret=context.hides_settings)


def _program(name: str, values: dict[str, script.Value]) -> script.Program:
    return script.Program(f"kubeadm/scripts/programs/{name}.sh", values)


def _backups(context: Context, machine: Machine) -> dict[str, Any]:
    backup, s3 = context.config.backup, context.config.backup.s3

    def repository(identity: Identity) -> str:
        """A cluster made anew under the same name has another password, so it needs another folder."""
        return f"s3:{s3.endpoint}/{s3.bucket}/{context.cluster_name}-{identity.cluster_id[:8]}" if s3 else ""

    def program(identity: Identity) -> script.Program:
        values = {
            **context.basics(machine),
            "KEEP": backup.keep,
            "RESTIC_PASSWORD": identity.secret("backups"),
            "S3_REPOSITORY": repository(identity),
            "S3_CA_FILE": "/var/lib/keelyard/s3-ca.crt" if s3 and s3.ca_certificate else "",
            "AWS_ACCESS_KEY_ID": s3 and s3.access_key.get_secret_value(),
            "AWS_SECRET_ACCESS_KEY": s3 and s3.secret_key.get_secret_value(),
            "AWS_DEFAULT_REGION": s3 and s3.region,
        }
        return _program("backup", values)

    backup_program: Output[script.Program] = context.identity.apply(program)
    return {
        "BACKUPS": backup.enabled,
        "BACKUP_SECONDS": backup.every,
        "BACKUP_PROGRAM": backup_program,
        "BACKUP_PLACES": backup_program.apply(lambda program: digest(program.data)),
        "S3_CA": s3 and s3.ca_certificate,
    }


def upkeep(context: Context, machine: Machine, *after: Resource) -> Stash:
    return run_on(machine.login, _upkeep(context, machine), parent=context.parent, after=after)


def _upkeep(context: Context, machine: Machine) -> Step:
    data = {
        **context.basics(machine),
        "ADMIN_KEYS": context.config.ssh.authorized_keys,
        "SECURITY_UPDATES": context.config.maintenance.security_updates,
        "PACKAGES": machine.node.pool.packages,
    }
    files, is_control_plane = scripts("ssh/scripts/apt", "ssh/scripts/care"), machine.node.is_control_plane
    if is_control_plane or machine.name in (holder.name for holder in copies.holders(context)):
        data |= copies.holder_data(context)
        files += scripts("ssh/scripts/units", "upkeep-holder")
    files += scripts("upkeep")
    if is_control_plane:
        renewal = {**context.basics(machine), "DAYS": 90 + slot(machine.name, 60)}  # each on a day of its own
        data |= {**_backups(context, machine), "RENEW_PROGRAM": _program("renew", renewal)}
        files += scripts("upkeep-control-plane")
    return Step("upkeep", files, data, triggers=[machine.id], seconds=900, secret=is_control_plane)
