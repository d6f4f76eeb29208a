"""A cluster is built and grows although runs are cut. Then an upgrade, settings and reboots go node by node."""

import datetime as dt
import json
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.support.cluster import NO_UPDATES, Cluster
from tests.support.stack import GONE, edited, eventually
from tests.support.stacks import HETZNER
from tools.sandbox.nodes.machine import Machine

pytestmark = [pytest.mark.cluster, pytest.mark.long]

CONTROL_PLANES = [f"dev-control-{key}" for key in (1, 2, 3)]
SETTINGS = {
    "kubernetes.apiServer": {
        "extraArgs": {"event-ttl": "2h"},
        "extraSans": ["k8s.example.com"],
        "admissionPlugins": ["NamespaceAutoProvision"],
        "oidc": {"issuerUrl": "https://id.example.com", "clientId": "a b; $(c) 'd'"},
        "auditPolicy": {"rules": [{"level": "Metadata", "resources": [{"resources": ["namespaces"]}]}]},
    },
    "kubernetes.controllerManager": {"extraArgs": {"terminated-pod-gc-threshold": 99}},
    "kubernetes.scheduler": {"extraArgs": {"v": 1}},
    "kubernetes.etcd": {"extraArgs": {"quota-backend-bytes": 4294967296}},
    "kubernetes.kubelet": {"maxPods": 77},
    "kubernetes.registryMirrors": {"images.example.com": "https://registry-1.docker.io"},
    "pools.general.kernelModules": ["iscsi_tcp"],
    "pools.general.sysctls": {"net.core.somaxconn": 1234},
}
FLAGS = {
    "kube-apiserver": "--event-ttl=2h",
    "kube-controller-manager": "--terminated-pod-gc-threshold=99",
    "kube-scheduler": "--v=1",
    "etcd": "--quota-backend-bytes=4294967296",
}
HOLD_APT = "import fcntl, time; fcntl.lockf(lock := open('/var/lib/dpkg/lock-frontend', 'w'), 2); time.sleep(12)"
# sshd answers, with the wrong keys, before cloud-init has put any in.
EARLY_SSHD = "mkdir -p /run/sshd; ssh-keygen -A; timeout 6 /usr/sbin/sshd -D; true"
ROUGH_FIRST_BOOT = {
    "bootcmd": [["cloud-init-per", "once", "early", "sh", "-c", EARLY_SSHD]],
    "runcmd": [["systemd-run", "python3", "-c", HOLD_APT]],
}
COORDINATOR = "kubectl --kubeconfig /var/lib/keelyard/reboots-kubeconfig.conf auth can-i"
ASKING = {"dev-control-2", "dev-general-1"}  # for a reboot


@pytest.fixture(scope="module")
def cluster(workspace):
    return Cluster(workspace, edited(HETZNER, {**NO_UPDATES, "kubernetes.version": "1.33.4", "pools.control.count": 1}))


def start_up(cluster):
    cluster.configure()
    return cluster.start("pulumi", "up", "--yes", "--skip-preview")


def await_log(cluster, run, name, words):
    """Returns once the machine's log has these words, which must be while the run is at work."""
    logs = Machine(cluster.home, name).folder / "upper/var/log/keelyard"
    eventually(lambda: run.poll() is not None or any(words in log.read_text() for log in logs.glob("*")), 600)
    assert run.poll() is None, run.communicate()[0][-3000:]


def end_outage(cluster, host):
    with cluster.home.edit("faults") as faults:
        del faults["outages"][host]


def has_settings(cluster):
    """Each setting as the running processes show it."""
    names = cluster.ssh(
        "dev-control-3", "openssl s_client -connect 127.0.0.1:6443 </dev/null 2>/dev/null | openssl x509 -noout -text"
    )
    pull = "timeout 20 crictl pull images.example.com/library/busybox:1.37"
    return {
        *(flag in cluster.flags_of(node, program) for node in CONTROL_PLANES for program, flag in FLAGS.items()),
        "k8s.example.com" in names,
        "--oidc-client-id=a b; $(c) 'd'" in " ".join(cluster.flags_of("dev-control-2", "kube-apiserver")),
        "NamespaceAutoProvision" in " ".join(cluster.flags_of("dev-control-2", "kube-apiserver")),
        *(node["status"]["capacity"]["pods"] == "77" for node in cluster.nodes().values()),
        cluster.ssh("dev-general-2", "sysctl -n net.core.somaxconn") == "1234\n",
        "iscsi_tcp" in cluster.ssh("dev-general-2", "cat /etc/modules-load.d/keelyard.conf"),
        cluster.works("ssh", "dev-general-2", pull),
        "event-ttl" in cluster.get("configmap", "-n", "kube-system", "kubeadm-config")["data"]["ClusterConfiguration"],
    }


def boots(cluster):
    return {name: cluster.boot_id(name) for name in cluster.nodes()}


def restarted(cluster, before):
    return {name for name, boot in boots(cluster).items() if boot != before[name]}


def notes(cluster, word):
    return {name for name, node in cluster.nodes().items() if f"keelyard/{word}" in node["metadata"]["annotations"]}


def window(hours_from_now):
    start = dt.datetime.now(dt.UTC) + dt.timedelta(hours=hours_from_now)
    return f"{start:%a %H:%M}-{start + dt.timedelta(hours=3):%H:%M} UTC"


def test_a_rough_first_boot_outages_and_ssh_cut_in_the_middle_of_init(cluster):
    outages = dict.fromkeys(("pkgs.k8s.io", "registry.k8s.io"), time.time() + 600)
    vendor_data = f"#cloud-config\n{json.dumps(ROUGH_FIRST_BOOT)}"
    cluster.set_faults(vendorData=vendor_data, interface="ens10", attachDelay=8, outages=outages)
    run = start_up(cluster)
    for host, words in (("pkgs.k8s.io", "returned error: 503"), ("registry.k8s.io", "503 Service Unavailable")):
        await_log(cluster, run, "dev-control-1", words)
        end_outage(cluster, host)
    await_log(cluster, run, "dev-control-1", "running kubeadm init")
    cluster.on_machine("dev-control-1", "pkill sshd-session", None)
    run.communicate()
    cluster.set_faults()
    cluster.up()
    assert run.returncode != 0
    cluster.assert_matches_file()
    assert cluster.ssh("dev-control-1", "grep -c 'running kubeadm init' /var/log/keelyard/init.log") == "1\n"
    cluster.deploy_page()
    cluster.keep_one_replica_up()


def test_a_control_planes_join_is_cut_and_then_pulumi_is_killed(cluster):
    with cluster.under_load():
        run = start_up(cluster.edit({"pools.control.count": 3}))
        await_log(cluster, run, "dev-control-2", "Announced new etcd member")
        cluster.on_machine("dev-control-2", "pkill sshd-session; pkill kubeadm", None)
        run.communicate()
        run = start_up(cluster)
        await_log(cluster, run, "dev-control-3", "running kubeadm join")
        for process in psutil.Process(run.pid).children(recursive=True):
            process.kill()
        run.communicate()
        cluster.run("pulumi", "cancel", "--yes")
        cluster.up()
    cluster.assert_matches_file()


def test_one_edit_upgrades_and_reconfigures_although_a_control_plane_loses_power(cluster):
    proxy = cluster.kubectl("get", "configmap", "-n", "kube-system", "kube-proxy", "-o", "yaml")
    cluster.apply(proxy.replace("strictARP: false", "strictARP: true"))
    cluster.ssh("dev-control-2", "rm /var/log/keelyard/*")
    with cluster.under_load():
        run = start_up(cluster.edit({"kubernetes.version": "1.34.3", **SETTINGS}))
        await_log(cluster, run, "dev-control-2", "restarting the kubelet")
        cluster.inside("kill", "dev-control-2")
        cluster.inside("start", "dev-control-2")
        run.communicate(timeout=300)
        cluster.up()
    assert run.returncode != 0
    cluster.assert_matches_file()
    assert cluster.kubelet_versions() == {"v1.34.3"}
    cluster.assert_settled()


def test_the_upgrade_took_a_snapshot_left_no_old_image_and_kept_kube_proxys_settings(cluster):
    assert "dev-control-1-20" in cluster.ssh("dev-control-1", "/var/lib/keelyard/bin/backup list")
    assert "1.33.4" not in cluster.kubectl("get", "pods", "-n", "kube-system", "-o", "jsonpath={..containers[*].image}")
    assert "strictARP: true" in cluster.get("configmap", "-n", "kube-system", "kube-proxy")["data"]["config.conf"]
    assert "kubelet" in cluster.ssh("dev-general-1", "apt-mark showhold")


def test_the_settings_have_reached_the_running_processes(cluster):
    assert has_settings(cluster) == {True}
    assert '"resource":"namespaces"' in cluster.ssh("dev-control-1", "head -n 5 /var/log/kubernetes/audit/audit.log")


def test_a_flag_that_stops_the_api_server_is_rolled_back_and_goes_no_further(cluster):
    untouched = cluster.ssh("dev-control-2", "pgrep -f ^kube-apiserver")
    with cluster.under_load():
        said = cluster.edit({"kubernetes.apiServer.extraArgs.no-such-flag": 1}).up(succeeds=False).text
    assert "unknown flag: --no-such-flag" in said
    assert "--no-such-flag=1" not in cluster.flags_of("dev-control-1", "kube-apiserver")
    assert cluster.ssh("dev-control-2", "pgrep -f ^kube-apiserver") == untouched


def test_the_settings_go_again(cluster):
    cluster.edit({"maintenance.rebootWindow": window(24), "maintenance.drainTimeout": 25})  # for the tests below
    with cluster.under_load():
        cluster.edit(dict.fromkeys(SETTINGS, GONE)).up()
    assert has_settings(cluster) == {False}


def test_outside_the_window_a_node_only_asks(cluster):
    cluster.before = boots(cluster)
    for name in ASKING:
        cluster.ssh(name, "touch /run/reboot-required")
    eventually(lambda: notes(cluster, "reboot-wanted") == ASKING)
    cluster.ssh("dev-control-3", "systemctl restart keelyard-coordinate-reboots; sleep 3")
    assert notes(cluster, "cordoned") == set()
    assert "It gets one in the window" in cluster.run("keelyard", "status").stdout


def test_the_coordinator_may_do_no_more_than_its_work(cluster):
    asked = ("create pods --subresource=eviction", "get secrets -A", "create pods", "delete pods", "delete nodes")
    asked += ("update lease/kube-scheduler -n kube-system",)
    answers = [cluster.ssh("dev-control-1", f"{COORDINATOR} {what} || true").strip() for what in asked]
    assert answers == ["yes", "no", "no", "no", "no", "no"]
    assert cluster.ssh("dev-general-1", "ls /var/lib/keelyard | grep reboots || true") == ""


def most_cordoned_until_all_have_rebooted(cluster):
    counts = []

    def are_through():
        if not cluster.works("kubectl", "--request-timeout=5s", "get", "nodes"):
            return False
        counts.append(len(notes(cluster, "cordoned")))
        return not counts[-1] and not notes(cluster, "reboot-wanted")

    eventually(are_through, 400)
    return max(counts)


def test_in_the_window_those_that_asked_reboot_one_at_a_time_and_never_during_an_up(cluster):
    def lease_holder():
        return cluster.get("lease", "-n", "kube-system", "keelyard-maintenance")["spec"]["holderIdentity"]

    with cluster.under_load(), ThreadPoolExecutor() as pool:
        cluster.edit({"maintenance.rebootWindow": window(-1)}).up()
        eventually(lambda: notes(cluster, "cordoned"))
        run = pool.submit(cluster.edit({"pools.general.labels": {"during": "reboots"}}).up)
        eventually(lambda: lease_holder() == "pulumi up", 400)
        assert notes(cluster, "cordoned") == set()
        assert "waiting for the reboot window" in run.result().text
        assert most_cordoned_until_all_have_rebooted(cluster) == 1
    assert restarted(cluster, cluster.before) == ASKING
    cluster.assert_matches_file()


def test_the_window_keeps_a_budget(cluster):
    node = cluster.get("pods", "-l", "app=hello")["items"][0]["spec"]["nodeName"]
    boot = cluster.boot_id(node)
    cluster.kubectl("patch", "pdb", "hello", "--type=merge", "-p", json.dumps({"spec": {"minAvailable": "100%"}}))
    cluster.ssh(node, "touch /run/reboot-required")
    eventually(lambda: notes(cluster, "reboot-skipped") == {node} and not notes(cluster, "cordoned"), 240)
    assert "disruption budget" in cluster.run("keelyard", "status", succeeds=None).stdout
    assert notes(cluster, "reboot-wanted") == {node}
    assert cluster.boot_id(node) == boot


def test_the_window_is_taken_away(cluster):
    cluster.edit({"maintenance.rebootWindow": GONE}).up()
    assert not cluster.works("kubectl", "get", "clusterrole", "keelyard-maintenance")
    assert cluster.ssh("dev-control-1", "systemctl list-units --plain --no-legend 'keelyard-*reboot*'") == ""
    assert notes(cluster, "reboot-wanted") == set()
    cluster.assert_settled()
