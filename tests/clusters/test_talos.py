"""A Talos machine joins from a second stack, takes over an app, is edited and upgraded, and leaves.

The machine is the sandbox's stand-in. talosctl, the signer, the kubelet and the cluster are real.
"""

import json
import secrets

import pytest

from tests.support.cluster import BARE, QUICK, QUICK_TO_NOTICE, Cluster
from tests.support.stack import GONE, edited, eventually
from tests.support.stacks import ONE_VM
from tests.support.talos import CLIENT, SERVING, kubelets_request
from tools.sandbox.world import network

pytestmark = [pytest.mark.cluster, pytest.mark.long]

CONTROL, WORKER, NODE = "dev-control-1", "dev-general-1", "spare-failover-pc"
FIRST_ADDRESS, ADDRESS, VIRTUAL = "192.168.1.160", "192.168.1.61", "192.168.1.10"
POOL, SIGNER = "pools.failover", "keelyard-talos-signer.service"
# At the stand-in's console: asks the signer with the machine's own token, as Talos would.
ASK_SIGNER = """cd /opt/talos; python3 -c '
import base64, sys, yaml
from machined import trustd
machine = yaml.safe_load(open("/system/config"))["machine"]
trustd.ask(sys.argv[1], base64.b64decode(machine["ca"]["crt"]), machine["token"], *trustd.request_for(sys.argv[2], []))
' """


@pytest.fixture(scope="module")
def parent(workspace):
    own = {"kubernetes.version": "1.33.4", "allowJoin": True, "pools.general": {"count": 1}}
    cluster = Cluster(workspace, edited(ONE_VM, {**BARE, **QUICK_TO_NOTICE, **own}))
    cluster.up()
    return cluster


@pytest.fixture(scope="module")
def spare(parent):
    stack = Cluster.from_example(parent.workspace, "Pulumi.talos.yaml")
    stack.name = "spare"
    own = {"kubernetes.version": "1.33.4", f"{POOL}.talos.version": "1.12.6", "join.stack": "acme/keelyard/dev"}
    own |= {f"{POOL}.talos.nameservers": [network.SERVICES], f"{POOL}.hosts.pc.certFingerprint": "set by the sandbox"}
    return stack.edit({**QUICK, **own, "kubernetes.kubelet.nodeLeaseDurationSeconds": 12})


def talosctl(spare, *words, **options):
    file = spare.home.path / "talosconfig"
    file.write_text(spare.run("keelyard", "talosconfig").stdout)
    return spare.run("talosctl", "--talosconfig", file, *words, **options).text


def is_in_maintenance_mode(cluster):
    return "maintenance mode" in cluster.run("talosctl", "version", "-i", "-n", FIRST_ADDRESS, succeeds=None).text


def faults(stack):
    status = json.loads(stack.run("keelyard", "status", "--json", succeeds=None).stdout)
    return [f"{one['subject']}: {one['found']}" for one in status["findings"] if one["wrong"]]


def app_pods(cluster):
    """Returns the running pod's name by its node."""
    pods = cluster.get("pods", "-l", "app=app", "--field-selector=status.phase=Running")["items"]
    return {pod["spec"]["nodeName"]: pod["metadata"] for pod in pods if "deletionTimestamp" not in pod["metadata"]}


def decision_on(cluster, spec, *login):
    name = f"asked-{secrets.token_hex(3)}"
    request = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest", "metadata": {"name": name}}
    cluster.kubectl("create", "--validate=false", *login, "-f", "-", stdin=json.dumps({**request, "spec": spec}))
    return eventually(lambda: cluster.get("csr", name)["status"].get("conditions"), 30)[0]["type"]


def test_it_joins_from_a_second_stack_with_its_taint_from_the_first_moment(parent, spare):
    spare.configure()
    eventually(lambda: is_in_maintenance_mode(spare))
    assert f"Erase: {NODE}, the disk /dev/nvme0n1 of the machine at {FIRST_ADDRESS}" in spare.preview().text
    assert is_in_maintenance_mode(spare)

    row = "jsonpath={.spec.taints[*].key}{'\\n'}"
    words = f'kubectl get nodes --watch --field-selector=metadata.name={NODE} -o "{row}" | head -n 1'
    watch = parent.start("sh", "-c", words)  # it ends at the Node's next change
    assert "Ready: spare has 1 node" in spare.up().text
    assert "failover" in watch.communicate(timeout=60)[0]

    node = parent.get("node", NODE)
    assert parent.ready_nodes() == {CONTROL, WORKER, NODE}
    assert parent.taints(NODE) == {"failover:PreferNoSchedule"}
    assert node["metadata"]["labels"]["node.longhorn.io/create-default-disk"] == "true"
    assert {"type": "InternalIP", "address": ADDRESS} in node["status"]["addresses"]
    assert json.loads(parent.on_machine(NODE, "cat /system/installed").stdout)["disk"] == "/dev/nvme0n1"
    assert talosctl(spare, "read", "/proc/sys/vm/max_map_count") == "262144\n"
    assert "runs Talos, which has no SSH" in spare.run("keelyard", "ssh", NODE, succeeds=False).stderr
    spare.assert_settled()


def test_the_token_has_gone_and_was_good_for_one_name(parent, spare):
    token = json.loads(parent.on_machine(NODE, "cat /system/config").stdout)["cluster"]["token"]
    (entry,) = parent.get("configmaps", "-n", "kube-system", "-l", "keelyard/talos-of")["items"]
    assert token[:6] not in parent.kubectl("get", "secrets", "-n", "kube-system")
    first = [one["spec"] for one in parent.get("csr")["items"] if one["spec"]["username"].endswith(token[:6])]
    assert [spec["username"] for spec in first] == [entry["data"]["bootstrapUser"]]

    as_token = [f"--as={first[0]['username']}", *(f"--as-group={group}" for group in first[0]["groups"])]
    assert decision_on(parent, kubelets_request(CLIENT, CONTROL), *as_token) == "Denied"
    assert decision_on(parent, kubelets_request(CLIENT, NODE), *as_token) == "Approved"
    for words in (("get", "nodes"), ("get", "secrets"), ("get", "configmaps", "-n", "kube-system")):
        assert "Forbidden" in parent.run("kubectl", *as_token, *words, succeeds=False).stderr


def test_renewals_are_approved_for_its_own_name_and_address(parent, spare):
    as_node = (f"--as=system:node:{NODE}", "--as-group=system:nodes", "--as-group=system:authenticated")
    assert decision_on(parent, kubelets_request(CLIENT, NODE), *as_node) == "Approved"
    assert decision_on(parent, kubelets_request(SERVING, NODE, NODE, ADDRESS), *as_node) == "Approved"
    assert decision_on(parent, kubelets_request(SERVING, NODE, NODE, VIRTUAL), *as_node) == "Denied"
    assert decision_on(parent, kubelets_request(SERVING, NODE, CONTROL, ADDRESS), *as_node) == "Denied"
    assert "192.168.1.11" in parent.kubectl(*as_node, "get", "endpointslices", "kubernetes")


def test_the_signer_refuses_another_name_and_status_watches_it(parent, spare):
    for signer in (VIRTUAL, "192.168.1.11"):
        parent.on_machine(NODE, f"{ASK_SIGNER} {signer} {NODE}")
    refused = parent.on_machine(NODE, f"{ASK_SIGNER} {VIRTUAL} {CONTROL}", succeeds=False)
    assert f"only for the name {NODE}" in refused.stderr
    assert parent.ssh(CONTROL, f"ps -o user= -p $(systemctl show -P MainPID {SIGNER})") == "nobody\n"

    assert faults(spare) == []
    parent.ssh(CONTROL, f"sudo systemctl stop {SIGNER}")
    assert faults(spare) == [f"{CONTROL}: Its signer for Talos nodes doesn't answer on port 50001."]
    assert any(SIGNER in fault for fault in faults(parent))
    parent.run("keelyard", "repair", "--yes")
    eventually(lambda: faults(spare) == [], 30)


def test_an_app_moves_to_it_when_the_other_worker_loses_power(parent, spare):
    soon = {
        "key": "node.kubernetes.io/unreachable",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 1,
    }
    container = {"name": "app", "image": "busybox:1.37", "command": ["sh", "-c", "echo started; exec sleep 9999"]}
    pod = {"tolerations": [soon], "terminationGracePeriodSeconds": 1, "containers": [container]}
    labels = {"app": "app"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}}
    parent.apply({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "app"}, "spec": spec})
    assert [*eventually(lambda: app_pods(parent))] == [WORKER]

    parent.inside("kill", WORKER)
    name = eventually(lambda: app_pods(parent).get(NODE))["name"]
    assert parent.kubectl("logs", name) == "started\n"
    lookup = ("exec", name, "--", "nslookup", "kubernetes.default.svc.cluster.local")
    eventually(lambda: "10.96.0.1\n" in parent.run("kubectl", *lookup, succeeds=None).stdout, 60)
    parent.inside("start", WORKER)
    eventually(lambda: WORKER in parent.ready_nodes())


def test_an_edit_reaches_it_and_disturbs_no_pod(parent, spare):
    before = app_pods(parent)[NODE]["uid"]
    edit = {"kubelet": {"maxPods": 50}, "sysctls": {"net.core.somaxconn": 777}, "labels": {"rack": "b"}}
    edit["taints"] = ["spare=yes:NoSchedule"]
    spare.edit({f"{POOL}.{key}": value for key, value in edit.items()}).up()
    node = parent.get("node", NODE)
    assert (node["status"]["capacity"]["pods"], node["metadata"]["labels"]["rack"]) == ("50", "b")
    assert "node.longhorn.io/create-default-disk" not in node["metadata"]["labels"]
    assert parent.taints(NODE) == {"spare:NoSchedule"}
    assert parent.on_machine(NODE, "cat /proc/sys/net/core/somaxconn").stdout == "777\n"
    assert app_pods(parent)[NODE]["uid"] == before


def test_a_minor_upgrade_of_kubernetes_and_of_talos_drains_it_first(parent, spare):
    parent.edit({"kubernetes.version": "1.34.3"}).up()
    assert NODE in app_pods(parent)
    spare.edit({"kubernetes.version": "1.34.3", f"{POOL}.talos.version": "1.13.1"}).up()
    assert parent.kubelet_versions() == {"v1.34.3"}
    assert [*eventually(lambda: app_pods(parent))] == [WORKER]
    assert "v1.13.1" in talosctl(spare, "version")
    assert not parent.get("node", NODE)["spec"].get("unschedulable")
    assert faults(spare) == []


def assert_has_left(parent):
    eventually(lambda: is_in_maintenance_mode(parent))
    assert NODE not in parent.nodes()
    assert "talos" not in parent.kubectl("get", "configmaps,roles,rolebindings,clusterroles,clusterrolebindings", "-A")
    assert (
        parent.ssh(CONTROL, "sudo sh -c 'ls /var/lib/keelyard /var/lib/keelyard/bin /etc/systemd/system'").count(
            "talos"
        )
        == 0
    )
    assert parent.on_machine(NODE, "ls -A /var/lib/kubelet").stdout == ""


def test_it_leaves_for_maintenance_mode_joins_again_and_goes_with_its_stack(parent, spare):
    pool = spare.settings["pools"]["failover"]
    spare.edit({f"{POOL}.hosts.pc": GONE}).up()
    assert_has_left(parent)

    # With DHCP this time, and with the Talos that is on its disk by now one minor ahead of the file.
    talos = {"version": "1.12.6", "installDisk": "/dev/nvme0n1"}
    spare.edit({POOL: {**pool, "talos": talos, "hosts": {"pc": {"address": FIRST_ADDRESS}}}}).up()
    assert NODE in parent.ready_nodes()
    assert "v1.13.1" not in talosctl(spare, "version")
    spare.destroy()
    assert_has_left(parent)
