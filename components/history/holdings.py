"""Reads from an export of a stack's state what `pulumi destroy` would delete, and what it would leave."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ..live.membership.api import Json
from .record import Stage, disk_name
from .saved import Saved, is_record, revealed


class DataDisk(NamedTuple):
    name: str
    gibibytes: int
    is_kept: bool


@dataclass(frozen=True)
class Holdings:
    """It goes by the resources, as a destroy does. So it is true after a run that failed, too."""

    resources: list[Json]

    @classmethod
    def of(cls, export: Json) -> "Holdings":
        return cls([one for one in export["deployment"].get("resources") or () if not one.get("external")])

    def _of_type(self, *endings: str) -> Iterator[tuple[str, Json, Json]]:
        """Yields the name, the outputs and the whole of each that Keelyard has made."""
        for one in self.resources:
            types, name = one["urn"].split("::", 3)[2:]
            if "keelyard:" in types and types.endswith(endings):
                yield name, revealed(one.get("outputs", {})), one

    def _steps(self, step: str) -> list[str]:
        """Returns the machines or clusters that have a step of that name."""
        steps = (name for name, _, _ in self._of_type(":Stash", ":Command"))
        return [name.removesuffix(f"-{step}") for name in steps if name.endswith(f"-{step}")]

    def _records(self, name: str) -> list[object]:
        saved = Saved({one["urn"]: one.get("outputs", {}) for one in self.resources if not one.get("delete")})
        return [saved.mark(f"{cluster}-{name}") for cluster in self._steps(name)]

    @property
    def protected(self) -> list[str]:
        return [one["urn"].split("::", 3)[3] for one in self.resources if one.get("protect")]

    @property
    def machines(self) -> list[str]:
        """The servers and VMs."""
        return sorted(name for name, _, _ in self._of_type(":Server", ":VmLegacy"))

    @property
    def hosts(self) -> list[str]:
        return sorted({*self._steps("release")} - {*self.talos_nodes})

    @property
    def talos_nodes(self) -> list[str]:
        return sorted(self._steps("talos-entry"))

    @property
    def owns_cluster(self) -> bool:
        return bool(self._steps("identity"))

    @property
    def has_joined(self) -> bool:
        return bool(self._steps("leave"))

    @property
    def has_bucket(self) -> bool:
        finished = (json.loads(str(record)) for record in self._records("finished") if is_record(record))
        in_settings = any("backup.s3.bucket" in record.get("settings", ()) for record in finished)
        return in_settings or bool(self._steps("copy-state"))

    @property
    def addresses(self) -> list[str]:
        """The public addresses, which go back to the cloud."""
        own = (outputs.get("ipAddress") for _, outputs, _ in self._of_type(":PrimaryIp", ":FloatingIp"))
        balancers = (outputs.get("ipv4") for name, outputs, _ in self._of_type(":LoadBalancer") if "-ingress" in name)
        return sorted(filter(None, [*own, *balancers]))

    @property
    def dns_records(self) -> list[str]:
        """Those that have an undo step."""
        armed = (outputs["environment"] for _, outputs, _ in self._of_type(":Command") if _undoes_a_record(outputs))
        return sorted(f"{one['RECORD_NAME']}.{one['RECORD_ZONE']}".removeprefix("@.") for one in armed)

    @property
    def data_disks(self) -> list[DataDisk]:
        volumes = self._of_type(":Volume")
        disks = [DataDisk(name, int(found["size"]), bool(one.get("retainOnDelete"))) for name, found, one in volumes]
        vms = {name for name, _, _ in self._of_type(":VmLegacy")}
        records = (record for name in ("settled", "started") for record in self._records(name))
        stages = (Stage.model_validate(record) for record in records if isinstance(record, dict))
        of_vms = {
            disk_name(node, name): disk.size
            for stage in stages
            for node, record in stage.nodes.items()
            for name, disk in record.disks.items()
            if node in vms
        }
        return sorted([*disks, *(DataDisk(name, size, is_kept=False) for name, size in of_vms.items())])

    @property
    def foreign(self) -> list[str]:
        """The resources that the program has made beside its clusters, and that go too."""
        urns = (one["urn"] for one in self.resources if one.get("custom") and not one.get("retainOnDelete"))
        named = (urn.split("::", 3)[2:] for urn in urns)
        return [name for types, name in named if "keelyard:" not in types and not types.startswith("pulumi:")]


def _undoes_a_record(outputs: Json) -> bool:
    return bool(outputs.get("delete")) and "RECORD_NAME" in (outputs.get("environment") or {})
