"""Refuses, with all that differs and the settings that would match, or hands over the cluster's identity."""

from collections.abc import Iterator, Sequence
from typing import Any

import pulumi
import yaml

from ...config import ConfigError, Node, Problem, StackConfig
from ...config.errors import refuse
from ...engine.private import run_now
from ...failure import Failure
from ...history.edit import Edit
from ...history.saved import Saved
from ...kubeadm.identity import Identity
from ...ssh.client import Unreachable
from . import facts, matching, members, refusals
from .facts import Found, Host


def _too_early(config: StackConfig, nodes: Sequence[Node]) -> Iterator[Problem]:
    """These would install or change something beside the adoption, and might overwrite what the cluster has."""
    kubernetes = config.kubernetes
    given = {
        "addons": config.addons.local_path or config.addons.metrics_server,
        "apps": config.apps.manifests or config.apps.charts,
        "loadBalancer": config.load_balancer.addresses,
        "ingress.virtualIp": config.ingress.virtual_ip,
        "users": config.pod_security.keys() - kubernetes.pod_security.keys(),
        "kubernetes.exposeMetrics": kubernetes.expose_metrics,
        "kubernetes.kubeProxy": kubernetes.kube_proxy.given(),
        "maintenance.reboot": config.maintenance.reboot,
        **{node.path: True for node in nodes if not node.host},
    }
    return (
        Problem(path, "can't go with the adoption. Remove it, and add it afterwards") for path in given if given[path]
    )


def differences(config: StackConfig, found: Found) -> tuple[list[Problem], dict[str, Any]]:
    """The problems, and the keys of a stack file that mend them."""
    problems, edit, seen = list[Problem](), dict[str, Any](), dict[tuple[str, ...], Any]()
    for path, in_file, in_cluster in matching.settings(config, found):
        written = ".".join(path)
        if seen.setdefault(path, in_cluster) != in_cluster:
            problems.append(Problem(written, "is not the same on all the pool's hosts. Give them pools of their own"))
        elif path[-1] == "podCidr" and not in_cluster:
            remedy = "Set networking.podSubnet in the ConfigMap kube-system/kubeadm-config, and make the manifests anew"
            problems.append(
                Problem("adopt", f"Keelyard can't keep a cluster that gives its nodes no pod range. {remedy}")
            )
        elif (in_file or None) != (in_cluster or None):
            is_short = isinstance(in_file or in_cluster, str | int)
            said = f"is {in_file or 'not set'}, and the cluster has {in_cluster or 'none'}"
            problems.append(Problem(written, said if is_short else "differs from the cluster's"))
            block = edit
            for key in (f"keelyard:{path[0]}", *path[1:-1]):
                block = block.setdefault(key, {})
            block[path[-1]] = in_cluster if isinstance(in_cluster, bool) else in_cluster or None
    return problems, edit


def check(config: StackConfig, nodes: Sequence[Node], hosts: Sequence[Host], *, is_first_run: bool) -> Identity:
    refuse(members.unreadable(hosts, is_first_run=is_first_run))
    found = Found(hosts, next(host for host in hosts if host.is_control_plane))
    differing, edit = differences(config, found)
    if problems := [*members.problems(found), *refusals.problems(found), *_too_early(config, nodes), *differing]:
        text = yaml.safe_dump(edit, default_flow_style=None, width=110, sort_keys=False)
        heading = "These settings match the cluster. Set each in the stack file, and remove any that is null:"
        ending = f"\n{heading}\n\n{text}\nThen run pulumi preview again." if edit else ""
        raise ConfigError(problems, ending=ending, most=len(problems))
    pki = {name.removeprefix("pki/"): text for name, text in found.source.facts.items() if name.startswith("pki/")}
    return Identity.adopted(pki, found.source.facts.get("encryption"))


def survey(edit: Edit, saved: Saved) -> Identity | None:
    """Returns the keys of the cluster to adopt. Returns None if there is none, or in a preview that could not look.

    It comes before anything is saved, as the report may ask for settings that can't change afterwards.
    """
    config, nodes = edit.config, edit.nodes
    if not config.adopt or edit.last.adopted_at:
        return None
    is_first_run = not any(saved.triggers(f"{node.name}-pin-host-key") for node in nodes)
    listed = [node for node in nodes if node.host]
    answers = run_now(facts.look(config, listed))
    failures = [(node, one) for node, one in zip(listed, answers, strict=True) if isinstance(one, Failure)]
    if failures and pulumi.runtime.is_dry_run() and all(isinstance(one, Unreachable) for _, one in failures):
        pulumi.log.warn(f"This preview can't tell whether the cluster can be adopted. {failures[0][1]}.")
        return None
    refuse(Problem(node.path, " ".join(str(failure).split("\n"))) for node, failure in failures)
    return check(config, nodes, [one for one in answers if isinstance(one, Host)], is_first_run=is_first_run)
