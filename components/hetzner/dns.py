"""Makes a domain's records.

The provider makes a record but never deletes it: it would delete whatever the record holds by then, and can't put an
earlier value back. Each record has an undo step for that. Its script is in the state, as `destroy` runs no program.
"""

from collections.abc import Mapping
from typing import Any

import pulumi_hcloud as hcloud
from pulumi import Alias, ComponentResource, Input, Output, Resource, ResourceOptions
from pulumi_command import local

from ..ssh import script
from .account import Account, Unreachable
from .project import Project
from .saved import DNS_RECORDS, NO_ORIGINAL, record_id

_CREDENTIALS = ("SAVED_HCLOUD_TOKEN", "HCLOUD_ENDPOINT")


def record_names(zone: str, domain: str) -> dict[str, str]:
    """Returns the names of the domain and of its wildcard, as the zone spells them."""
    below = domain.removesuffix(zone).rstrip(".")
    return {"apex": below or "@", "wildcard": f"*.{below}".rstrip(".")}


def _undo_step(name: str, variables: Mapping[str, Input[str]], parent: Resource, *, is_armed: bool) -> local.Command:
    return local.Command(
        name,
        delete="exec bash -s" if is_armed else None,
        stdin=script.render(["hetzner/scripts/api.sh", "hetzner/scripts/undo-record.sh"], {}) if is_armed else None,
        environment=variables,
        triggers=[variables["RECORD_ZONE"], variables["RECORD_NAME"]],
        logging=local.Logging.STDERR,
        add_previous_output_in_env=False,
        opts=ResourceOptions(
            parent=parent, additional_secret_outputs=["environment"] if "SAVED_HCLOUD_TOKEN" in variables else None
        ),
    )


class DnsRecords(ComponentResource):
    """Points a domain and its wildcard at an address.

    When it is deleted, a record that still has that address is deleted or put back. Any other is left alone.

    :param zone: An existing zone at Hetzner DNS.
    :param domain: The zone's own name, or a name below it.
    :param address: An IPv4 address.
    :param _project: Private. `Cluster` gives it, for the records that it takes over.
    """

    def __init__(
        self,
        name: str,
        zone: str,
        domain: str,
        address: Input[str],
        opts: ResourceOptions | None = None,
        *,
        _project: Project | None = None,
    ) -> None:
        super().__init__(DNS_RECORDS, name, None, opts)
        account = _project.account if _project else Account(self.get_provider("hcloud:index:Provider"))
        originals = _project.originals if _project else {}
        imports = _project.imports if _project else {}
        shared: dict[str, Input[str]] = {"RECORD_ZONE": zone, "RECORD_ADDRESS": address, **account.variables()}
        names = record_names(zone, domain)
        # Pulumi would derive the records' aliases, but only in the run that renames this component, which may fail.
        old_names = [alias.name for alias in (opts and opts.aliases) or () if isinstance(alias, Alias) and alias.name]
        records = []
        for part, relative in names.items():
            variables = {**shared, "RECORD_NAME": relative, **originals.get(record_id(zone, relative), NO_ORIGINAL)}
            undo = _undo_step(f"{name}-{part}-undo", variables, self, is_armed=True)
            options = ResourceOptions(
                parent=self,
                depends_on=[undo],  # so the original is saved before it is overwritten
                import_=imports.get(record_id(zone, relative)),
                retain_on_delete=True,
                ignore_changes=["labels"],
                aliases=[Alias(name=f"{old}-{part}") for old in old_names],
            )
            value = hcloud.ZoneRrsetRecordArgs(value=address)
            records.append(
                hcloud.ZoneRrset(
                    f"{name}-{part}", zone=zone, name=relative, type="A", ttl=60, records=[value], opts=options
                )
            )
        # A program can't read a saved resource's options, so this tells it that both have `retain_on_delete`.
        retained = Output.all(*(record.urn for record in records)).apply(lambda _: True)
        self.register_outputs({"zone": zone, "names": list(names.values()), "retained": retained})


def _is_gone(account: Account, record: Mapping[str, Any]) -> bool:
    try:
        if not account.every("/zones", name=record["zone"]):
            return True
        rrsets = account.every(f"/zones/{record['zone']}/rrsets", name=record["name"])
    except Unreachable:
        return False  # it may be there, so it must not be deleted
    return not any(rrset["type"] == "A" for rrset in rrsets)


class ForgottenRecords(ComponentResource):
    """Takes the place of a domain's `DnsRecords`, so that nothing changes or deletes its records any more.

    The undo steps stay, without their script: Pulumi would run one that left the program.
    """

    def __init__(self, project: Project, domain: str, opts: ResourceOptions) -> None:
        name = f"{project.request.name}-dns-{domain}"
        super().__init__(DNS_RECORDS, name, None, opts)
        for step, variables in project.saved.undo_steps(domain).items():
            kept = {key: value for key, value in variables.items() if key not in _CREDENTIALS}
            _undo_step(step, kept, self, is_armed=False)
        # The provider would delete these if they left the program.
        for saved_name, saved in project.saved.unretained_records(domain).items():
            if _is_gone(project.account, saved):  # `up --refresh` would make it again
                continue
            # Under this name, a later `dnsRecords: true` doesn't take the record for its own.
            new_name = f"{name}-{'wildcard' if saved['name'].startswith('*') else 'apex'}-forgotten"
            hcloud.ZoneRrset(
                new_name,
                zone=saved["zone"],
                name=saved["name"],
                type="A",
                records=[hcloud.ZoneRrsetRecordArgs(value=record["value"]) for record in saved["records"]],
                opts=ResourceOptions(
                    parent=self,
                    aliases=[Alias(name=saved_name)] if saved_name != new_name else None,
                    retain_on_delete=True,
                    ignore_changes=["records", "ttl", "labels", "changeProtection"],
                ),
            )
        self.register_outputs({})
