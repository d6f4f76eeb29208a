"""What a preview says of Talos nodes, and refuses."""

import pytest

from components.config import ConfigError, parse, plan_nodes
from tests.support.runs import Runs
from tests.support.stack import GONE, edited
from tests.support.stacks import ONE_VM, SMALL, TALOS_POOL, WITH_TALOS
from tests.unit.history.test_plans import KEY

POOL, NODE = "pools.failover", "dev-failover-pc"
HOST, TALOS = f"{POOL}.hosts.pc", f"{POOL}.talos"
STATIC = {f"{HOST}.staticAddress": "192.168.1.61/24", f"{TALOS}.interface": "eno1", f"{TALOS}.gateway": "192.168.1.1"}
FAR = {"site": "cabin", "hosts": {"a": {"address": "192.168.9.5"}}}
# The edit, the setting that is blamed, and some of the words.
MISTAKES = [
    ({f"{POOL}.role": "control-plane", "pools.control": GONE}, f"{POOL}.role", "no SSH for backups"),
    ({f"{POOL}.hosts": GONE, f"{POOL}.count": 1}, TALOS, "List `hosts`"),
    ({"kubernetes.version": "1.37.3"}, f"{TALOS}.version", "1.30 to 1.35, and not 1.37.3. Use Talos 1.14"),
    ({"kubernetes.version": "1.38.0"}, f"{TALOS}.version", "No Talos that Keelyard knows"),
    ({f"{POOL}.kernelModules": ["iscsi_tpc"]}, f"{POOL}.kernelModules", "Did you mean iscsi_tcp?"),
    ({f"{POOL}.kernelModules": ["made_up"]}, f"{POOL}.kernelModules", "talos.unlisted"),
    ({f"{POOL}.sysctls": {"vm.max_map_cuont": 1}}, f"{POOL}.sysctls", "Did you mean vm.max_map_count?"),
    ({f"{POOL}.kubelet": {"rotateCertificates": False}}, f"{POOL}.kubelet.rotateCertificates", "can't be set"),
    ({"kubernetes.kubelet": {"resolvConf": "/a"}}, "kubernetes.kubelet.resolvConf", "other pools"),
    ({f"{POOL}.kubelet": {"defaultPodSysctls": {}}}, f"{POOL}.kubelet.defaultPodSysctls", "unknown to Talos 1.12.6"),
    ({f"{POOL}.kubelet": {"novel": 1}, "kubernetes.newKubeletFields": "novel"}, f"{POOL}.kubelet.novel", "unknown"),
    ({f"{POOL}.packages": ["open-iscsi"]}, f"{POOL}.packages", "installerImage"),
    ({f"{POOL}.prepared": True}, f"{POOL}.prepared", "Remove it"),
    ({f"{POOL}.ingress": True}, f"{POOL}.ingress", "serves no ingress"),
    ({f"{HOST}.user": "ops"}, f"{HOST}.user", "is for SSH"),
    ({f"{HOST}.address": "pc.lan"}, f"{HOST}.address", "is a name"),
    ({f"{HOST}.address": "198.51.100.9"}, HOST, "has a public address"),
    ({**STATIC, f"{HOST}.staticAddress": "192.168.1.61"}, f"{HOST}.staticAddress", "192.168.1.61/24"),
    ({**STATIC, f"{TALOS}.gateway": "192.168.2.1"}, f"{TALOS}.gateway", "outside 192.168.1.0/24"),
    ({**STATIC, f"{TALOS}.interface": None}, f"{TALOS}.interface", "is missing"),
    ({TALOS: GONE, "ssh.privateKey": KEY, f"{HOST}.staticAddress": "10.0.0.5/8"}, f"{HOST}.staticAddress", "only for"),
    ({"pools.far": FAR, "ssh.privateKey": KEY, "wireguard.hub": "dev-control-1"}, HOST, "several sites"),
]
LATER_EDITS = [
    ({f"{TALOS}.installDisk": "/dev/sda"}, f"{TALOS}.installDisk", "is installed on /dev/nvme0n1"),
    ({f"{TALOS}.version": "1.14.0"}, f"{TALOS}.version", "skips a minor after 1.12.6"),
    ({TALOS: GONE, "ssh.privateKey": KEY}, TALOS, "can't come or go"),
    (STATIC, HOST, "has the address 192.168.1.60, which can't change"),
    ({"maintenance.poweredOff": True}, "maintenance.poweredOff", NODE),
    ({"maintenance.rebuild": {NODE: "1"}}, "maintenance.rebuild", "take it out of the file"),
    ({"kubernetes.caRotation": 1}, "kubernetes.caRotation", NODE),
    ({"kubernetes.caRotation": 1, POOL: GONE}, "kubernetes.caRotation", NODE),
]


def built():
    runs = Runs(WITH_TALOS)
    assert runs.up({}).refusals == ()
    return runs


def said(plan, lead):
    return [sentence for sentence in plan.sentences if sentence.startswith(f"{lead}: ")]


@pytest.mark.parametrize(("edit", "path", "words"), MISTAKES, ids=[one[1] for one in MISTAKES])
def test_a_mistake_is_refused_by_name(edit, path, words):
    (problem,) = Runs(WITH_TALOS).preview(edit).refusals
    assert problem.path == path
    assert words in problem.message


@pytest.mark.parametrize(("edit", "path", "words"), LATER_EDITS, ids=[one[1] for one in LATER_EDITS])
def test_an_edit_that_a_talos_node_cannot_follow_is_refused(edit, path, words):
    (problem,) = built().preview(edit).refusals
    assert problem.path == path
    assert words in problem.message


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("version", "1.11.5"),
        ("version", 1.12),
        ("installDisk", "sda"),
        ("installDisk", None),
        ("installerImage", "factory.talos.dev/metal-installer/abc:v1.12.6"),
    ],
)
def test_a_bad_value_names_its_setting(key, value):
    with pytest.raises(ConfigError, match=f"{TALOS}.{key}"):
        parse(edited(WITH_TALOS, {f"{TALOS}.{key}": value}), default_name="dev")


def test_what_longhorn_needs_passes_and_so_does_what_is_listed():
    sysctls = {"vm.nr_hugepages": 1024, "net.ipv4.conf.eno1.rp_filter": 0, "dev.own.knob": 1}
    pool = {"kernelModules": ["iscsi_tcp", "dm-crypt", "nvme_tcp", "own"], "sysctls": sysctls}
    edit = {POOL: TALOS_POOL | pool, f"{TALOS}.unlisted": ["own", "dev.own.knob"], **STATIC}
    assert Runs(WITH_TALOS).preview(edit).refusals == ()


def test_a_cluster_at_hetzner_takes_none():
    (problem,) = Runs(SMALL).preview({POOL: {**TALOS_POOL, "site": "home"}}).refusals
    assert "no tunnels" in problem.message


def test_the_preview_begins_with_the_machine_and_the_disk_until_it_has_joined():
    erase = f"Erase: {NODE}, the disk /dev/nvme0n1 of the machine at 192.168.1.60, to install Talos 1.12.6."
    runs = Runs(ONE_VM)
    runs.up({})
    assert runs.up({POOL: TALOS_POOL, **STATIC}, reaches="started").sentences[0].startswith(erase)
    assert runs.up({}).sentences[0].startswith(erase)
    assert runs.preview({}).sentences == ()
    assert "maintenance mode" in runs.up({POOL: GONE}).sentences[1]
    assert runs.preview({POOL: TALOS_POOL}).sentences[0].startswith(erase)


def test_the_preview_names_each_drain():
    runs, login = built(), {"example.com": {"username": "a", "password": "b"}}
    for edit in ({f"{TALOS}.version": "1.13.1"}, {f"{TALOS}.installerImage": "factory.talos.dev/metal-installer/a"}):
        assert "It is drained, and reboots" in said(runs.preview(edit), "Upgrade")[0]
    assert NODE in said(runs.preview({"kubernetes.version": "1.35.0"}), "Upgrade")[0]
    assert f"Reboot: {NODE}, each drained in turn." in runs.preview({"maintenance.reboot": "1"}).sentences
    assert "registry's login" in said(runs.preview({"kubernetes.registries": login}), "Reboot")[0]
    plan = runs.preview({f"{POOL}.kubelet": {"maxPods": 50}})
    assert (said(plan, "Reconfigure"), said(plan, "Reboot")) == ([f"Reconfigure: {NODE}, in turn."], [])


def test_it_needs_no_ssh_key_and_leaves_ingress_to_the_others():
    nodes = plan_nodes(parse(WITH_TALOS, default_name="dev"))
    assert {node.name: node.serves_ingress for node in nodes} == {"dev-control-1": True, NODE: False}
