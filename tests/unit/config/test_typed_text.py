"""Mistakes that only the file's own text shows."""

import json

import pytest

from components.config import ConfigError, Node, checks, parse
from components.config.pools import Pool
from components.engine.private import use_config
from components.engine.stack_file import load_with
from tests.support.stack import edited
from tests.support.stacks import SMALL

FILE = """config:
  keelyard:kubernetes: {version: 1.34.3}
  keelyard:hetzner: {location: fsn1, adminCidrs: [203.0.113.7/32], domain: example.com}
  keelyard:pools:
    control: {role: control-plane, count: 1}
    general: %s
"""


@pytest.fixture
def mistakes(tmp_path, monkeypatch):
    """`read` is what Pulumi makes of `typed`. tests/recorded/test_typed_files.py has the real one do it."""

    def mistakes(typed="{count: 1}", read=None, after="", more=None):
        (tmp_path / "Pulumi.yaml").write_text("name: keelyard")
        (tmp_path / "Pulumi.dev.yaml").write_bytes((FILE % typed + after).replace("\n", "\r\n").encode("utf-8-sig"))
        settings = edited(SMALL, {"pools.general": read or {"count": 1}})
        use_config({f"keelyard:{key}": json.dumps(value) for key, value in settings.items()} | (more or {}))
        try:
            load_with(None, {})
        except ConfigError as error:
            return dict(error.problems)
        return {}

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("pulumi.get_stack", lambda: "dev")
    yield mistakes
    use_config({})


@pytest.mark.parametrize(
    ("typed", "read"),
    [("1.0", 1), ("010", 8), ("01234", 668), ("0891", 891), ("1e3", 1000), ("0x1f", 31), ("True", True)],
)
def test_a_label_that_yaml_changed_is_named_with_its_line(mistakes, typed, read):
    said = mistakes(f"{{count: 1, labels: {{a: {typed}}}}}", {"count": 1, "labels": {"a": read}})
    reading = f"YAML reads {typed} as {str(read).lower()}"
    assert said == {"pools.general.labels.a": f"on line 6 of Pulumi.dev.yaml: {reading}. Put it in quotes"}


def test_a_number_is_a_mistake_only_where_it_could_mean_two_things(mistakes):
    assert mistakes("{count: 010}", {"count": 8}).keys() == {"pools.general.count"}
    assert mistakes("{count: 03, ingress: True}", {"count": 3, "ingress": True}) == {}
    assert mistakes("{count: 3.0, labels: {a: '010', b: 7}}", {"count": 3, "labels": {"a": "010", "b": 7}}) == {}


@pytest.mark.parametrize(
    ("after", "key"),
    [("keelyard:protect: true", "keelyard:protect"), ("Protect: true", "Protect"), ("---\nconfig: {}", "config")],
)
def test_a_key_that_pulumi_ignores_is_named_with_its_line(mistakes, after, key):
    assert f"on line {7 + after.count(chr(10))} of Pulumi.dev.yaml is ignored" in mistakes(after=after)[key]


@pytest.mark.parametrize(
    ("typed", "after"),
    [
        ("{count: 1, labels: {reboot: 010}}\t# a tab", ""),
        ("{count: 1, <<: {labels: {reboot: 010}}}", "  keelyard:backup: ~\n"),
    ],
)
def test_other_ways_to_write_a_file_hide_no_mistake(mistakes, typed, after):
    said = mistakes(typed, {"count": 1, "labels": {"reboot": 8}}, after, {"keelyard:backup": ""})
    assert "on line 6 " in said["pools.general.labels.reboot"]


def test_it_is_named_beside_other_mistakes(mistakes):
    said = mistakes("{count: many}", {"count": "many"}, after="keelyard:protect: true")
    assert list(said) == ["keelyard:protect", "pools.general.count"]


def test_a_file_that_is_not_the_one_in_use_is_not_judged(mistakes):
    assert mistakes("{count: 2}", {"count": 3}, after="keelyard:protect: true") == {}


def test_a_misspelt_prefix(mistakes):
    assert mistakes(more={"keelyrad:protect": "true", "backyard:name": "shop"}).keys() == {"keelyrad:protect"}


@pytest.mark.parametrize("levels", [40, 900, 20_000])
def test_deep_nesting_meets_the_limit(mistakes, levels):
    said = mistakes(more={"keelyard:addons": '{"a":' * levels + "1" + "}" * levels})
    assert "is nested deeper than the limit of 32 levels" in said["addons"]


def test_an_unknown_field_of_the_kubelet_gets_the_nearest_name_unless_it_is_declared_new():
    kubelet = {"maxPod": 200, "memorySwap": {"swapBehaviour": "x"}, "featureGates": {"Any": True}, "soon": 1}
    config = parse(
        edited(SMALL, {"pools.general.kubelet": kubelet, "kubernetes.newKubeletFields": "soon"}), default_name="a"
    )
    said = {
        path.removeprefix("pools.general.kubelet."): message for path, message in checks.unknown_kubelet_fields(config)
    }
    assert said.keys() == {"maxPod", "memorySwap.swapBehaviour"}
    assert "Did you mean maxPods?" in said["maxPod"]


@pytest.mark.parametrize(
    ("addresses", "said"),
    [
        (["192.168.1.50", "100.64.0.9"], None),
        (["192.168.1.50", "203.0.113.9"], "can't reach each other"),
        (["203.0.113.8", "203.0.113.9"], None),
    ],
)
def test_a_host_with_a_public_address(addresses, said):
    pool = Pool(hosts={f"host{number}": {"address": address} for number, address in enumerate(addresses)})
    nodes = [Node(name, "metal", name, pool, host.address, None, False, ()) for name, host in pool.hosts.items()]
    assert [said in warning for warning in checks.network.warnings(nodes)] == [True] * bool(said)


@pytest.mark.parametrize(
    ("pool", "hint"), [({"count": 1}, "[2]"), ({"nodes": [2, 250]}, "[1, 3]"), ({"count": 9}, "[10, 11, ..., 18]")]
)
def test_the_hint_for_new_machines_keeps_the_pools_size(pool, hint):
    assert hint in parse(edited(SMALL, {"pools.general": pool}), default_name="dev").pools["general"].new_numbers
