from pathlib import Path

import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from hypothesis import given
from hypothesis import strategies as st

from components.config import ConfigError, parse, plan_nodes
from tests.support.stack import GONE, edited
from tests.support.stacks import HETZNER, PROXMOX

BASES = {"hetzner": HETZNER, "proxmox": PROXMOX}


def cases(name):
    return yaml.safe_load((Path(__file__).parent / f"{name}.yaml").read_text())


def read(changes, base="hetzner"):
    return parse(edited(BASES[base], changes), default_name="dev")


@pytest.mark.parametrize("case", cases("mistakes"), ids=lambda case: case.get("name", str(case["edit"])[:60]))
def test_a_mistake_is_named_by_its_path(case):
    with pytest.raises(ConfigError) as raised:
        read(
            {path: GONE if value == "GONE" else value for path, value in case["edit"].items()},
            case.get("base", "hetzner"),
        )
    said = dict(raised.value.problems)
    assert said.keys() == case["says"].keys()
    for path, words in case["says"].items():
        assert words in said[path]
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("case", cases("untidy"), ids=lambda case: case["path"])
def test_untidy_input_gives_the_clean_result(case):
    clean, *untidy = (read({case["path"]: typed}, case.get("base", "hetzner")).model_dump() for typed in case["as"])
    assert untidy == [clean] * len(untidy)


def test_a_firewall_rule_takes_a_hundred_ranges():
    ranges = [f"203.0.113.{host}" for host in range(101)]
    assert len(read({"hetzner.adminCidrs": ranges[1:]}).hetzner.admin_cidrs) == 100
    with pytest.raises(ConfigError, match=r"hetzner\.adminCidrs: has 101 ranges"):
        read({"hetzner.adminCidrs": ranges})


def test_a_program_reads_the_domains_in_one_order():
    assert read({"hetzner.domain": ["example.org", "example.com"]}).hetzner.domains == ("example.com", "example.org")
    assert read({"hetzner.domain": GONE}).hetzner.domains == ()


def key(encryption):
    made = ec.generate_private_key(ec.SECP256R1())
    return made.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.OpenSSH, encryption).decode()


def test_a_key_may_have_windows_line_ends():
    clean = key(serialization.NoEncryption())
    assert read({"ssh.privateKey": clean.replace("\n", "\r\n")}).ssh.private_key.get_secret_value() == clean


def test_a_key_with_a_passphrase_is_refused_without_being_shown():
    locked = key(serialization.BestAvailableEncryption(b"secret"))
    with pytest.raises(ConfigError, match="has a passphrase") as raised:
        read({"ssh.privateKey": locked})
    assert locked.splitlines()[1] not in str(raised.value)


def test_nodes_do_not_depend_on_the_other_pools_or_their_order():
    def planned(*names):
        pools = {"control": {"role": "control-plane", "count": 1}, **{name: {"count": 2} for name in names}}
        return {node.name: node for node in plan_nodes(read({"pools": pools}))}

    assert planned("a", "b", "c") == planned("c", "b", "a")
    assert all(planned("a", "b", "c")[name] == node for name, node in planned("a", "c").items())


def paths(tree, prefix=""):
    for name, value in tree.items():
        yield prefix + name
        yield from paths(value, f"{prefix}{name}.") if isinstance(value, dict) else ()


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=8), inner, max_size=3),
    max_leaves=4,
)
MORE = "ssh.privateKey ingress.defaultCertificate backup.s3 pools.general.hosts pools.general.taints kubernetes.kubelet"


@pytest.mark.parametrize("base", BASES)
@given(data=st.data())
def test_any_value_anywhere_gives_a_config_or_a_clear_error(base, data):
    for path in [*paths(BASES[base]), *MORE.split()][data.draw(st.integers(0, 3)) :: 4]:
        try:
            assert plan_nodes(read({path: data.draw(ANYTHING)}, base))
        except ConfigError as error:
            assert error.problems
            assert all(path and message and "\n" not in message for path, message in error.problems)
