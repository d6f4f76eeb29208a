"""Says what is wrong with the cluster as a whole. Nothing here has a side effect."""

from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import replace

from ..access import Access
from ..applied import CRD
from ..membership.actions import known_or
from ..membership.api import ETCDCTL
from ..membership.picture import NOT_ASKED, LiveNode, Member, Unknown, is_full
from ..membership.readiness import runs
from . import ignored, links
from .finding import ABOVE, ADDONS, API, ETCD, INGRESS, OBJECTS, REPLACE, UP_IF_FAILED, Finding, Fix, mebibytes
from .machines import Facts, of_machine
from .objects import Drift
from .survey import Survey

RAISE_QUOTA = "kubernetes.etcd.extraArgs.quota-backend-bytes"


def _not_in_file(access: Access, node: LiveNode) -> Finding:
    """Only a person can tell a Node that has come back from one that a newer state has added."""
    name = node.name
    if name in access.leaving:
        return Finding(name, "It has left the stack file, but not yet the cluster.", "Run `pulumi up`.")
    remedy = (
        "If someone else has added it, get their state and stack file. If it was removed and has come back, run "
        f"`kubectl drain {name} --ignore-daemonsets --delete-emptydir-data` if it is Ready. Then run `kubeadm reset` "
        f"on its machine, if that still exists, or it will register again. Last, run `kubectl delete node {name}`."
    )
    return Finding(name, "It has this stack's label, but the state doesn't know it, so no run removes it.", remedy)


def _node(access: Access, node: LiveNode, unreached: str | None) -> Iterator[Finding]:
    name = node.name
    is_own = name in access.members or (node.is_autoscaled and node.stack == access.name)
    if access.autoscales and node.is_autoscaled and not node.is_ready:  # that feature tells whether it is only starting
        return
    if not is_own and node.stack == access.name:
        yield _not_in_file(access, node)
    elif not node.is_ready:
        remedy = f"Run `keelyard logs {name}`." if is_own else "Look at it from the stack that brought it."
        yield Finding(name, "Its Node is NotReady.", remedy, quoted=node.message)
    elif unreached:
        remedy = "Check that the kubelet runs, and that no firewall keeps the control planes from its port 10250."
        yield Finding(name, "The API can't reach its kubelet.", remedy, quoted=unreached)
    if not is_own:
        return
    if name in access.behind:
        yield Finding(name, "It is behind: a run skipped it while it was down.", "Run `pulumi up` while it answers.")
    elif node.version not in ("", access.version):
        remedy = f"{UP_IF_FAILED} If not, install the kubelet of {access.version} on it, or {REPLACE}."
        yield Finding(name, f"It runs {node.version}, and should run {access.version}.", remedy)
    for pressure in node.pressures if node.is_ready else ():
        yield Finding(name, f"Its kubelet reports {pressure}.", "Free some on it, or move pods away.")
    if node.why_not_rebooted:
        remedy = "Fix that. It is tried again after an hour, or in the next window."
        yield Finding(name, "The reboot window passed it over.", remedy, is_wrong=False, quoted=node.why_not_rebooted)
    if node.is_rebooting:
        remedy = "No other node reboots until it is back."
        yield Finding(name, "The reboot window has drained it.", remedy, is_wrong=False)
    elif node.is_cordoned_by_keelyard:
        yield Finding(name, "A run has drained it, and has not finished.", "If none is at work, run `pulumi up`.")
    elif node.is_cordoned:
        yield Finding(name, "It is cordoned.", f"When you are done, run `kubectl uncordon {name}`.", is_wrong=False)


def _how_to_make_room(access: Access, members: Sequence[Member]) -> tuple[str, Fix | None]:
    if not access.control_planes:
        return "Run `keelyard status` in the stack that this one has joined.", None
    if not all(member.is_healthy for member in members):
        return ABOVE, None
    remedy = f"Run `keelyard repair`, which drops old revisions. If that is not enough, raise {RAISE_QUOTA}."
    return remedy, Fix("compact", "etcd")


def _half_a_member(access: Access, member: Member, members: Sequence[Member]) -> Finding:
    """Reports a learner, or a member that has no Node. Removing one that is no healthy voter can't cost the quorum."""
    found = f"Its member of etcd, {member.id}, has not finished joining or leaving."
    through = next((other.name for other in members if other.is_healthy and other != member), None)
    if member.name in access.leaving:
        remedy = "Run `pulumi up`."
    elif through and (member.is_learner or not member.is_healthy):
        command = f"kubectl exec -n kube-system etcd-{through} -- {ETCDCTL} member remove {member.id}"
        remedy = f"{UP_IF_FAILED} If not, and no joined stack is adding it, run `{command}`."
    elif member.name in access.nodes:
        remedy = f"{UP_IF_FAILED} If not, {REPLACE}."
    else:
        remedy = f"Unless another stack or state is adding it, run `kubeadm reset` on {member.address}."
    return Finding(member.name or member.address, found, remedy)


def _etcd(access: Access, survey: Survey, members: Sequence[Member], nodes: Container[str]) -> Iterator[Finding]:
    making_room = _how_to_make_room(access, members)
    for name in sorted({*access.control_planes} - {member.name for member in members}):
        if name in nodes:
            yield Finding(name, "It is no member of etcd.", "Rebuild it (docs/scaling.md#replace-a-machine).")
    for member in members:
        name, facts = member.name or member.address, survey.machines.get(member.name)
        if member.is_learner or member.name not in nodes:
            yield _half_a_member(access, member, members)
        elif "CORRUPT" in member.alarms:
            remedy = "See https://etcd.io/docs/latest/op-guide/data_corruption before you change anything."
            yield Finding(name, "Its etcd has raised the alarm CORRUPT.", remedy)
        elif not member.is_healthy:
            yield Finding(name, "Its member of etcd is not healthy.", f"Run `keelyard logs {name}`.")
        elif isinstance(facts, Facts) and member.size > 0.8 * facts.etcd_quota and not is_full(members):
            found = f"Its etcd holds {mebibytes(member.size)}, and takes no writes past {mebibytes(facts.etcd_quota)}."
            yield Finding(name, found, *making_room)
    if is_full(members):
        found = f"It has raised the alarm NOSPACE at {mebibytes(max(m.size for m in members))}, and takes no writes."
        yield Finding(ETCD, found, *making_room)


def _object(drift: Drift) -> Finding:
    applied = drift.applied
    subject = OBJECTS if applied.step else ADDONS
    if applied.kind == CRD and not applied.pinned:  # it is in one of the apps' files
        return Finding(subject, str(drift), "Run `pulumi up --refresh`.")
    has_other_role = (drift.field or "").startswith("roleRef")
    return Finding(subject, str(drift), fix=Fix("recreate" if has_other_role else "apply", applied.title, applied))


def _objects(survey: Survey, nodes: Mapping[str, LiveNode]) -> Iterator[Finding]:
    for drift in known_or(survey.objects, ()):
        applied, field = drift
        kind, _, name = applied.identity
        if applied.proxy_settings and drift.is_missing:
            yield Finding(OBJECTS, str(drift), fix=Fix("install", "kube-proxy", applied))
        elif kind != "Node":
            yield _object(drift)
        elif field and name in nodes and not nodes[name].is_cordoned_by_keelyard:  # a drain changes a label
            yield Finding(name, f"Its Node was edited, at {field}.", fix=Fix("apply", applied.title, applied))


def _workloads(access: Access, survey: Survey, down: int) -> Iterator[Finding]:
    picture = survey.picture
    for core, workloads in (("", picture.addons), ("kube-proxy", picture.kube_proxy), ("coredns", picture.dns)):
        if isinstance(workloads, Unknown) or access.parents:
            continue
        if core and not workloads:
            yield Finding(ADDONS, f"{core} is missing.", fix=Fix("install", core))
        for one in (workload for workload in workloads if not runs(workload, down)):
            name, found = f"{one.namespace}/{one.name}", f"{one.ready} of {one.wanted} pods ready"
            remedy = f"Run `kubectl describe pods -n {one.namespace} {one.name}`."
            if not one.wanted and not one.is_daemon_set:
                remedy = f"Run `kubectl scale deployment -n {one.namespace} {one.name} --replicas={2 if core else 1}`."
            where = f" Its pod on {one.unready[0][0]} is not ready." if one.unready else ""
            yield Finding(ADDONS, f"{name} has {found}, and {one.updated} up to date.{where}", remedy, topic=name)


def of_cluster(access: Access, survey: Survey) -> Iterator[Finding]:
    picture = survey.picture
    paths = known_or(survey.paths, {})
    if isinstance(nodes := picture.nodes, Unknown):
        remedy = "Check the control planes, and what stands before them. `keelyard status` shows what SSH sees."
        yield Finding(API, "It could not be asked.", remedy, quoted=nodes.reason)
        return
    for name in (name for name in access.members if name not in nodes):
        yield Finding(name, "The cluster has no Node of that name.", f"{UP_IF_FAILED} If not, {REPLACE}.")
    for node in nodes.values():
        yield from _node(access, node, paths.get(node.name))
    if not isinstance(picture.members, Unknown):
        yield from _etcd(access, survey, picture.members, nodes)
    yield from _objects(survey, nodes)
    yield from ignored.of_policies(survey.ignored_policies)
    yield from ignored.of_annotations(survey.ignored_annotations)
    yield from _workloads(access, survey, sum(not node.is_ready for node in nodes.values()))
    if (reason := paths.get(INGRESS, "")).startswith("HTTP 5"):
        remedy = "Check that the balancer reaches the controller, and that an Ingress for any host has a pod."
        yield Finding(ADDONS, f"https://{access.ingress_address} answers {reason}.", remedy)
    elif reason:
        remedy = "Check the ingress controller's pods, and the balancer or virtual address before them."
        yield Finding(INGRESS, f"Nothing answers at https://{access.ingress_address}.", remedy, quoted=reason)
    unseen: list[tuple[str, object]] = [(ETCD, picture.members), (API, survey.paths)]
    unseen += [(ADDONS, part) for part in (picture.addons, picture.kube_proxy, picture.dns, survey.objects)]
    unseen += [("NetworkPolicy", survey.ignored_policies), ("Ingress", survey.ignored_annotations)]
    reasons = {subject: part.reason for subject, part in unseen if isinstance(part, Unknown) and part != NOT_ASKED}
    for subject, reason in reasons.items():
        yield Finding(subject, "Not all of it could be seen.", "Look again with `keelyard status`.", quoted=reason)


def _while_off(access: Access, survey: Survey) -> Iterator[Finding]:
    remedy = "To start it, remove maintenance.poweredOff and run `pulumi up`."
    yield Finding(access.name, "The stack file has it powered off.", remedy, is_wrong=False)
    for name in (name for name, facts in survey.machines.items() if isinstance(facts, Facts)):
        yield Finding(name, "It runs all the same.", "Run `pulumi up` to stop it.")


def of_everything(access: Access, survey: Survey) -> list[Finding]:
    """Lists all findings. A machine's own come first, as they may be the cause of what the cluster says of it."""
    if access.is_powered_off:
        return list(_while_off(access, survey))
    findings: list[Finding] = []
    for name, facts in survey.machines.items():
        findings += (replace(finding, sources=(name,)) for finding in of_machine(access, name, facts))
    findings += links.findings(access, survey)
    for finding in of_cluster(access, survey):
        causes = (INGRESS, ADDONS) if finding.subject == INGRESS else (finding.subject,)
        has_cause = finding.subject != OBJECTS and any(other.subject in causes and other.fix for other in findings)
        findings.append(replace(finding, remedy=ABOVE) if has_cause and not finding.fix else finding)
    return findings
