"""A released cluster at Hetzner gains workers at home and a host on a third network, loses them, and gives them up."""

import pytest

from tests.support import workloads
from tests.support.cluster import QUICK, QUICK_TO_NOTICE, Cluster, record
from tests.support.sites import assert_all_pass, capture, in_pod, links, reaches, serve_on, sites_of, stop_serving
from tests.support.stack import GONE, edited, eventually

pytestmark = [pytest.mark.cluster, pytest.mark.long]

CLOUD, HOME, NEIGHBOUR, OFFICE = "dev-control-1", "dev-home-1", "dev-home-2", "dev-failover-nuc"
LAN = "192.168.1.0/24"
SPARE = {
    "kubernetes": {"version": "1.34.3"},
    "maintenance": {"securityUpdates": False},
    "join": {"stack": "organization/keelyard/dev", "site": "cabin"},
    "pools": {"extra": {"hosts": {"a": {"address": "192.168.60.10"}}}},
}
CABIN = {"wireguard.joinedNetworks": {"cabin": ["192.168.60.0/24"]}}


@pytest.fixture(scope="module")
def cluster(workspace, tmp_path_factory):
    own = {"hetzner.domain": "example.com", "ingress.controller": "nginx"}  # as the release builds it
    whole = Cluster.from_example(workspace, "Pulumi.sites.yaml").edit({**QUICK, **QUICK_TO_NOTICE, **own}).settings
    alone = edited(whole, {"proxmox": GONE, "pools.home": GONE, "pools.failover": GONE})
    cluster = Cluster.released(workspace, alone, tmp_path_factory.mktemp("release"))
    cluster.settings = edited(whole, {"addons.metricsServer": True, "allowJoin": True, **CABIN})
    return cluster


def peers(cluster):
    return set(cluster.ssh("dev-gateway", "wg show keelyard allowed-ips | cut -f 2").split())


def test_two_sites_are_added_and_no_machine_is_touched(cluster):
    assert "without proxmox, the pods of 2 of 3 workers move" in cluster.up().text
    cluster.assert_matches_file()
    cluster.assert_first_machines_untouched()
    assert sites_of(cluster) == {CLOUD: "hetzner", HOME: "proxmox", NEIGHBOUR: "proxmox", OFFICE: "office"}
    assert {link["state"] for link in links(cluster).values()} == {"up"}
    cluster.assert_settled()


def test_ten_megabytes_pass_each_way_and_the_internet_sees_none_of_it(cluster):
    serve_on(cluster, NEIGHBOUR)
    with capture(cluster) as seen:
        assert_all_pass(cluster, CLOUD, HOME, OFFICE)
    assert seen.keys() == {"udp 51820"}
    assert cluster.ssh(HOME, "ip -o route get 192.168.1.22").split()[1:3] == ["dev", "eth0"]

    speeds = {}
    for name, target in (("across the link", CLOUD), ("within a site", NEIGHBOUR)):
        timed = f"for n in $(seq 20); do wget -qO /dev/null http://{target}:8080/big || exit; done"
        began, ended = in_pod(cluster, HOME, f"cat /proc/uptime; {timed}; cat /proc/uptime").splitlines()
        speeds[name] = round(20 * 80 / (float(ended.split()[0]) - float(began.split()[0])))
    record({"megabits": speeds})


def test_the_capture_would_see_plain_traffic_and_a_lost_tunnel_sends_none(cluster):
    send, public = "echo for-pods-only >/dev/udp/{}/8472 || true", cluster.outputs()["natAddress"]
    with capture(cluster) as seen:
        cluster.ssh(HOME, "bash", stdin=f"{send.format('172.20.0.1')}; sleep 1")  # an address that is at no site
    assert {"plain", "udp 8472"} <= seen.keys()
    cluster.ssh("dev-gateway", "sudo systemctl stop keelyard-link; sudo ip link delete keelyard")
    with capture(cluster) as seen:
        for source, target in ((CLOUD, "192.0.2.1"), ("dev-gateway", "192.168.1.21"), (HOME, public)):
            cluster.ssh(source, "bash", stdin=f"{send.format(target)}; sleep 1")
    assert seen.keys() <= {"udp 51820"}
    assert "keelyard-link.service is not running" in cluster.run("keelyard", "status", succeeds=False).text
    cluster.run("keelyard", "repair", "--yes")
    eventually(lambda: reaches(cluster, CLOUD, HOME) and reaches(cluster, OFFICE, HOME))


def test_metrics_and_policies_work_across_sites(cluster):
    eventually(lambda: all(cluster.works("kubectl", "top", "node", node) for node in cluster.nodes()))
    allowed = [{"from": [{"podSelector": {"matchLabels": {"on": OFFICE}}}]}]
    spec = {"podSelector": {"matchLabels": {"on": NEIGHBOUR}}, "ingress": allowed}
    eventually(lambda: reaches(cluster, CLOUD, NEIGHBOUR))  # each node finds the repaired hub in its own time
    policy = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": {"name": "office"}}
    cluster.apply({**policy, "spec": spec})
    eventually(lambda: not reaches(cluster, CLOUD, NEIGHBOUR))
    assert reaches(cluster, OFFICE, NEIGHBOUR)


def test_all_heals_after_a_cut_and_a_new_address_at_home(cluster):
    cluster.inside("set_uplink", LAN, None)
    eventually(lambda: cluster.ready_nodes() == {CLOUD, OFFICE})
    cluster.inside("set_uplink", LAN, "203.0.113.200")
    eventually(lambda: reaches(cluster, CLOUD, HOME) and reaches(cluster, HOME, OFFICE))
    eventually(lambda: len(cluster.ready_nodes()) == 4)
    link = links(cluster)[HOME]
    assert (link["state"], link["source"]) == ("up", "203.0.113.200")


def test_a_stack_on_a_fourth_network_joins(cluster):
    cluster.own_peers, cluster.spare = peers(cluster), Cluster(cluster.workspace, SPARE, "spare")
    cluster.spare.up()
    assert sites_of(cluster)["spare-extra-a"] == "cabin"
    assert links(cluster.spare)["spare-extra-a"]["state"] == "up"
    assert_all_pass(cluster, "spare-extra-a", HOME)
    cluster.kubectl("delete", "pod", "spare-extra-a")
    cluster.spare.assert_settled()


def test_a_run_of_the_parent_keeps_its_link_until_its_network_leaves_the_file(cluster):
    cluster.edit({"wireguard.mtu": 1380}).up()
    assert peers(cluster) == cluster.own_peers | {"192.168.60.10/32"}
    cluster.edit({"wireguard.joinedNetworks": GONE}).up()
    assert peers(cluster) == cluster.own_peers


def test_a_range_that_would_lock_a_node_out_is_not_routed(cluster):
    said = cluster.edit({**CABIN, "wireguard.joinedNetworks.attic": "192.168.50.254"}).up(succeeds=False).text
    cluster.edit(CABIN).up()
    assert "holds this machine's router, 192.168.50.254" in said
    assert "Run `pulumi up` in each" in said
    assert reaches(cluster, OFFICE, HOME)


def test_the_joined_stack_is_shut_out_when_it_goes(cluster):
    cluster.spare.up()
    assert peers(cluster) == cluster.own_peers | {"192.168.60.10/32"}
    cluster.spare.destroy()
    assert peers(cluster) == cluster.own_peers
    cluster.assert_matches_file()


def test_the_links_follow_a_failover_between_two_gateways(cluster):
    cluster.edit({"hetzner.gateways": 2}).up()
    cluster.inside("kill", "dev-gateway")
    eventually(lambda: reaches(cluster, HOME, OFFICE) and reaches(cluster, CLOUD, HOME))
    cluster.inside("start", "dev-gateway")
    eventually(lambda: cluster.works("keelyard", "status"), 240)
    cluster.edit({"hetzner.gateways": 1}).up()
    cluster.first_boots["dev-gateway"] = cluster.boot_id("dev-gateway")
    eventually(lambda: reaches(cluster, HOME, OFFICE), 240)


def test_an_app_moves_to_the_failover_host_when_home_is_dark(cluster):
    def hosts_of_app():
        pods = cluster.get("pods", "-l", "app=hello")["items"]
        return {pod["spec"].get("nodeName") for pod in pods if "deletionTimestamp" not in pod["metadata"]}

    cluster.deploy_page()
    cluster.kubectl("patch", "deployment", "hello", "-p", workloads.example("sites.md", "failover"))
    eventually(lambda: hosts_of_app() <= {HOME, NEIGHBOUR})
    assert "Hello" in cluster.page()
    cluster.set_faults(offline=["pve1"])
    for node in (HOME, NEIGHBOUR):
        cluster.inside("kill", node)
    eventually(lambda: hosts_of_app() == {OFFICE}, 240)
    assert "Hello" in cluster.page()


def test_meanwhile_an_edit_goes_on_and_keys_are_rotated(cluster):
    keys = "wg show keelyard peers; wg show keelyard public-key"
    before = {*cluster.ssh("dev-gateway", keys).split()}
    said = cluster.edit({"kubernetes.kubelet.maxPods": 99, "wireguard.rotation": 1}).up().text
    assert f"{HOME} is NotReady and doesn't answer SSH" in said
    assert cluster.nodes()[OFFICE]["status"]["capacity"]["pods"] == "99"
    after = {*cluster.ssh("dev-gateway", keys).split()}
    assert (len(after), before & after) == (4, set())


def test_home_comes_back_and_is_caught_up(cluster):
    cluster.set_faults()
    for node in (HOME, NEIGHBOUR):
        cluster.inside("start", node)
        eventually(lambda: cluster.works("ssh", node, "test -e /sys/class/net/keelyard"))  # noqa: B023
    assert cluster.ready_nodes() == {CLOUD, OFFICE}, "their keys are the old ones"
    cluster.up()
    cluster.assert_matches_file()


def test_the_sites_are_taken_away_and_nothing_of_their_links_stays(cluster):
    stop_serving(cluster)
    cluster.edit(dict.fromkeys(("proxmox", "pools.home", "pools.failover", "wireguard.joinedNetworks"), GONE)).up()
    cluster.assert_matches_file()
    assert cluster.ssh("dev-gateway", "wg show interfaces; ls /etc/wireguard") == ""
    cluster.assert_first_machines_untouched()
    cluster.assert_settled()
