"""A small model of the scheduler: requests, selectors, taints, host ports, and anti-affinity between hosts."""

import re
from dataclasses import dataclass, field, replace

from . import Record

HOSTNAME = "kubernetes.io/hostname"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_FACTORS = {
    "": 1,
    "m": 0.001,
    "k": 1e3,
    "M": 1e6,
    "G": 1e9,
    "T": 1e12,
    "Ki": 2**10,
    "Mi": 2**20,
    "Gi": 2**30,
    "Ti": 2**40,
}


def quantity(text: object) -> int:
    """In thousandths, so that sums are exact."""
    number, unit = re.findall(r"([\d.]+(?:e\d+)?)(\w*)", str(text))[0]
    return round(float(number) * _FACTORS[unit] * 1000)


def request(pod: Record, resource: str) -> int:
    def of(container: Record) -> int:
        return quantity(container.get("resources", {}).get("requests", {}).get(resource, 0))

    spec = pod["spec"]
    return max([sum(map(of, spec["containers"])), *map(of, spec.get("initContainers", ()))])


def _holds(expression: Record, labels: Record) -> bool:
    value, values = labels.get(expression["key"]), expression.get("values", ())
    answers = {"In": value in values, "NotIn": value not in values}
    answers |= {"Exists": value is not None, "DoesNotExist": value is None}
    return answers.get(expression["operator"], False)


def selects(selector: Record | None, labels: Record) -> bool:
    if selector is None or not selector.get("matchLabels", {}).items() <= labels.items():
        return False
    return all(_holds(expression, labels) for expression in selector.get("matchExpressions", ()))


def _tolerates(toleration: Record, taint: Record) -> bool:
    return (
        toleration.get("key", "") in ("", taint["key"])
        and toleration.get("effect", "") in ("", taint["effect"])
        and (toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", ""))
    )


def _host_ports(pod: Record) -> set[tuple[int, str]]:
    ports = (port for container in pod["spec"]["containers"] for port in container.get("ports", ()))
    return {(port["hostPort"], port.get("protocol", "TCP")) for port in ports if port.get("hostPort")}


def _shuns(pod: Record, other: Record) -> bool:
    return any(
        term["topologyKey"] == HOSTNAME
        and other["metadata"].get("namespace") in term.get("namespaces", [pod["metadata"].get("namespace")])
        and selects(term.get("labelSelector"), other["metadata"].get("labels", {}))
        for term in pod["spec"].get("affinity", {}).get("podAntiAffinity", {}).get(_REQUIRED, ())
    )


@dataclass
class Room:
    """A node, real or imagined, with its pods."""

    name: str
    labels: Record
    taints: list[Record]
    allocatable: Record
    pods: list[Record] = field(default_factory=list)

    def copy(self) -> "Room":
        return replace(self, pods=[*self.pods])

    def size(self, resource: str) -> int:
        return quantity(self.allocatable[resource])

    def used(self, resource: str) -> int:
        return sum(request(pod, resource) for pod in self.pods)

    def _is_chosen_by(self, term: Record) -> bool:
        named = all(_holds(expression, {"metadata.name": self.name}) for expression in term.get("matchFields", ()))
        return named and selects(term, self.labels)

    def suits(self, pod: Record) -> bool:
        """Whether the pod may run here, if there is space."""
        spec = pod["spec"]
        terms = spec.get("affinity", {}).get("nodeAffinity", {}).get(_REQUIRED, {}).get("nodeSelectorTerms", [{}])
        barriers = (taint for taint in self.taints if taint["effect"] != "PreferNoSchedule")
        return (
            spec.get("nodeSelector", {}).items() <= self.labels.items()
            and any(map(self._is_chosen_by, terms))
            and all(any(_tolerates(one, taint) for one in spec.get("tolerations", ())) for taint in barriers)
        )

    def fits(self, pod: Record) -> bool:
        return (
            self.suits(pod)
            and len(self.pods) < int(self.allocatable["pods"])
            and all(self.used(name) + request(pod, name) <= self.size(name) for name in ("cpu", "memory"))
            and not any(_host_ports(pod) & _host_ports(other) for other in self.pods)
            and not any(_shuns(pod, other) or _shuns(other, pod) for other in self.pods)
        )


def place(pod: Record, rooms: list[Room]) -> bool:
    """Puts the pod in the first room that it fits."""
    for room in rooms:
        if room.fits(pod):
            room.pods.append(pod)
            return True
    return False
