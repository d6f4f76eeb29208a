"""A domain's records.

The provider makes a record but never deletes it: it would delete whatever the record holds by then, and can't put an
earlier value back. Each record has an undo step for that. Its script is in the state, as `destroy` runs no program.
"""

import json
from collections.abc import Mapping
from typing import Any

import pulumi_hcloud as hcloud
from pulumi import Alias, ComponentResource, Input, Output, Resource, ResourceOptions
from pulumi_command import local

from ..ssh import script
from .account import Account
from .inventory import Inventory

_TYPE = "keelyard:hetzner:DnsRecords"
_CREDENTIALS = ("SAVED_HCLOUD_TOKEN", "HCLOUD_ENDPOINT")

Original = Mapping[str, str]  # what a record held before it was taken over, as the undo step's variables
NO_ORIGINAL: Original = {"ORIGINAL_RECORDS": "", "ORIGINAL_TTL": ""}


def record_names(zone: str, domain: str) -> dict[str, str]:
    """As the zone spells them."""
    below = domain.removesuffix(zone).rstrip(".")
    return {"apex": below or "@", "wildcard": f"*.{below}".rstrip(".")}


def original_of(rrset: Mapping[str, Any]) -> Original:
    """Reads what must be put back from a record in the API's form."""
    records = [{key: record[key] for key in ("value", "comment") if record.get(key)} for record in rrset["records"]]
    return {"ORIGINAL_RECORDS": json.dumps(records), "ORIGINAL_TTL": json.dumps(rrset["ttl"])}


def saved_originals(inventory: Inventory, domain: str) -> dict[str, Original]:
    """Returns what earlier runs noted of a domain's records, by their names in the zone."""
    steps = inventory.undo_steps(domain).values()
    return {variables["RECORD_NAME"]: {key: variables[key] for key in NO_ORIGINAL} for variables in steps}


def _undo_step(name: str, variables: Mapping[str, Input[str]], parent: Resource, *, is_armed: bool) -> local.Command:
    return local.Command(
        name,
        delete="exec bash -s" if is_armed else None,
        stdin=script.render(["hetzner/scripts/undo-record.sh"], {}) if is_armed else None,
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
    :param address: The IPv4 address of the ingress balancer.
    :param imports: Records that exist and are to be taken over: `record NAME` maps to `ZONE/NAME/A`.
    :param originals: What each record that was taken over held, by its name in the zone.
    :param account: The project that has the zone. By default that of the provider.
    """

    def __init__(
        self,
        name: str,
        zone: str,
        domain: str,
        address: Input[str],
        opts: ResourceOptions | None = None,
        *,
        imports: Mapping[str, str] | None = None,
        originals: Mapping[str, Original] | None = None,
        account: Account | None = None,
    ) -> None:
        super().__init__(_TYPE, name, None, opts)
        account = account or Account(self.get_provider("hcloud:index:Provider"))
        shared: dict[str, Input[str]] = {"RECORD_ZONE": zone, "RECORD_ADDRESS": address}
        if account.token_for_provider:
            shared["SAVED_HCLOUD_TOKEN"] = Output.secret(account.token_for_provider)
        if account.endpoint:
            shared["HCLOUD_ENDPOINT"] = account.endpoint
        names, records = record_names(zone, domain), []
        for part, relative in names.items():
            variables = {**shared, "RECORD_NAME": relative, **(originals or {}).get(relative, NO_ORIGINAL)}
            undo = _undo_step(f"{name}-{part}-undo", variables, self, is_armed=True)
            options = ResourceOptions(
                parent=self,
                depends_on=[undo],  # so the original is saved before it is overwritten
                import_=(imports or {}).get(f"record {relative}"),
                retain_on_delete=True,
                ignore_changes=["labels"],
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


class ForgottenRecords(ComponentResource):
    """Takes the place of a domain's `DnsRecords`, so that nothing changes or deletes its records any more.

    The undo steps stay, without their script: Pulumi would run one that left the program.

    :param unretained: Records that the provider would delete if they left the program, by their names in Pulumi.
    """

    def __init__(
        self,
        name: str,
        undo_steps: Mapping[str, Mapping[str, str]],
        unretained: Mapping[str, Mapping[str, Any]],
        opts: ResourceOptions,
    ) -> None:
        super().__init__(_TYPE, name, None, opts)
        for step, variables in undo_steps.items():
            kept = {key: value for key, value in variables.items() if key not in _CREDENTIALS}
            _undo_step(step, kept, self, is_armed=False)
        for saved_name, saved in unretained.items():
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
