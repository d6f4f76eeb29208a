"""The real talosctl and the signer, with the stand-in's API between them. Only its machine is made up."""

import asyncio
import datetime as dt
import json
import os
import subprocess
import threading
import uuid
from types import SimpleNamespace

import grpc
import pytest
from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID

from components.config import parse
from components.failure import Failure
from components.features.talos import admission, keys, plan, talosctl
from components.features.talos.machine_config import MachineConfig
from components.features.talos.scripts.signer import Authority, Trustd
from components.history.edit import Edit
from components.kubeadm import certificates
from components.ssh import script
from tests.support.stack import edited, eventually
from tests.support.stacks import WITH_TALOS
from tools.sandbox.home import Home
from tools.sandbox.talos import machine as stand_in
from tools.sandbox.talos.machined import trustd
from tools.sandbox.talos.machined.api import Machined

pytestmark = pytest.mark.linux

NAME, ADDRESS, SIGNER = "dev-failover-pc", "127.0.0.1", "127.0.0.2"
CLUSTER = certificates.authority("kubernetes")
TALOS = keys.authority(CLUSTER)
TOKEN = str(keys.machine_token(TALOS, NAME))
MACHINE = talosctl.Machine(NAME, ADDRESS, keys.talosconfig("dev", keys.authority(CLUSTER)))
run = asyncio.run


def config_of(changes=None):
    settings = edited(WITH_TALOS, {"pools.failover.hosts.pc.address": ADDRESS, **(changes or {})})
    edit = Edit(parse(settings, default_name="dev"))
    (one,) = plan.nodes_of(edit)
    return MachineConfig(one, edit.config.kubernetes, f"https://{SIGNER}:6443", CLUSTER.certificate, TALOS, {"a": "b"})


class Pc:
    """Boots in a thread, as the stand-in's node does in a process."""

    def __init__(self, folder):
        self.disk, self.home, self.config, self.is_off = folder, Home(folder), None, False
        (folder / "stick").write_text("v1.12.6")
        self.restart()

    def restart(self, *, powers_off=False):
        self.is_off, self.boot_id = powers_off, str(uuid.uuid4())
        pair = stand_in.maintenance_pair(self.home, ADDRESS)
        self.machined = Machined(self.disk, self, stand_in.talosctl(), pair, ADDRESS)
        if not powers_off:
            threading.Thread(target=self.machined.boot, daemon=True).start()

    def configure(self, config):
        self.config = config

    def addresses(self):
        return [ADDRESS, "fe80::1"]

    def api_servers(self):
        return []

    def read(self, path):
        return (self.boot_id if path.endswith("boot_id") else self.config["machine"]["network"]["hostname"]).encode()

    def erase_var(self):
        self.config = None

    def waits(self):
        return run(talosctl.ask_for_maintenance_mode(ADDRESS)).succeeded


@pytest.fixture(autouse=True)
def real_talosctl(monkeypatch):
    monkeypatch.setenv("PATH", f"{stand_in.talosctl().parent}{os.pathsep}{os.environ['PATH']}")


@pytest.fixture
def signer():
    service = Trustd(Authority(*keys.authority(CLUSTER)))  # as another stack would have installed it
    service.entries = [admission.objects_of(config_of().of, "dev", TALOS)[0].manifest["data"]]
    server = service.serve(SIGNER, [SIGNER])
    yield service
    server.stop(0).wait()


@pytest.fixture
def pc(tmp_path, signer):
    booted = Pc(tmp_path)
    eventually(booted.waits, 20)
    yield booted
    booted.machined.stop()


@pytest.fixture
def installed(pc):
    assert run(talosctl.install(ADDRESS, config_of().text(), stand_in.fingerprint(pc.home, ADDRESS))).succeeded
    eventually(lambda: run(MACHINE.greet()).succeeded, 20)
    return pc


def reset(name=NAME):
    data = {"NODE": name, "ADDRESS": ADDRESS, "LOGIN": MACHINE.login, "INSTALL_IT": ""}
    text = script.render(["features/talos/scripts/reset.sh"], data)
    return subprocess.run(["bash", "-s"], input=text, text=True, capture_output=True, check=True).stderr


def test_talosctl_takes_a_config_with_every_setting_and_it_has_no_key():
    talos = {"interface": "eno1", "gateway": "192.168.1.1", "nameservers": ["192.168.1.1"]}
    registry = {"username": "u", "password": 'p"\n: ß😀', "caCertificate": CLUSTER.certificate}
    text = config_of(
        {
            **{f"pools.failover.talos.{key}": value for key, value in talos.items()},
            "pools.failover.hosts.pc": {"address": ADDRESS, "staticAddress": "192.168.1.61/24", "nodeName": "pc.lan"},
            "pools.failover.kernelModules": ["iscsi_tcp"],
            "pools.failover.sysctls": {"vm.nr_hugepages": 1024},
            "pools.failover.kubelet": {"maxPods": 50},
            "kubernetes.registries": {"registry.lan:5000": registry},
            "kubernetes.registryMirrors": {"docker.io": "https://mirror.lan"},
        }
    ).text()
    answer = run(talosctl.validate(text))
    assert answer.succeeded, answer.stderr
    machine, cluster = json.loads(text)["machine"], json.loads(text)["cluster"]
    assert (machine["ca"]["key"], cluster["ca"]["key"]) == ("", "")
    assert len({machine["token"], cluster["token"], "", TOKEN}) == 4  # talosctl would pass a config without them
    assert machine["registries"]["config"]["registry.lan:5000"]["auth"]["password"] == registry["password"]
    assert not run(talosctl.validate(text.replace('"disk"', '"dusk"'))).succeeded


def test_a_wrong_fingerprint_or_an_invalid_config_installs_nothing(pc):
    text = config_of().text()
    assert "fingerprint" in run(talosctl.install(ADDRESS, text, "A" * 43 + "=")).stderr
    assert "validation failed" in run(talosctl.install(ADDRESS, text.replace('"disk"', '"dusk"'), None)).stderr
    assert pc.waits()
    assert not (pc.disk / "installed").exists()


def test_its_api_stays_shut_until_the_signer_knows_it(pc, signer):
    entries, signer.entries = signer.entries, []
    assert run(talosctl.install(ADDRESS, config_of().text(), None)).succeeded
    eventually(lambda: pc.config, 20)
    assert not run(MACHINE.greet()).succeeded
    signer.entries = entries
    eventually(lambda: run(MACHINE.greet()).succeeded, 20)


def test_a_machine_with_a_config_is_not_installed_again_nor_taken_for_another(installed):
    assert not installed.waits()
    assert not run(talosctl.install(ADDRESS, config_of().text(), None)).succeeded
    with pytest.raises(Failure, match=f"the machine at {ADDRESS} is {NAME}"):
        run(talosctl.Machine("other", ADDRESS, MACHINE.login).greet())
    assert "left alone" in reset("other")
    stranger = keys.talosconfig("dev", keys.authority(certificates.authority("kubernetes")))
    assert not run(talosctl.Machine(NAME, ADDRESS, stranger).greet()).succeeded
    assert run(MACHINE.greet()).succeeded


def test_it_takes_an_edit_an_upgrade_and_a_reset(installed):
    run(MACHINE.apply(config_of({"pools.failover.sysctls": {"vm.swappiness": 1}}).text()))
    eventually(lambda: installed.config["machine"]["sysctls"], 20)
    with pytest.raises(Failure, match="immediate mode") as refusal:
        run(MACHINE.apply(config_of().text().replace(TOKEN, "abcdef.0123456789abcdef")))
    assert TOKEN not in str(refusal.value)

    before = run(MACHINE.boot_id())
    run(MACHINE.upgrade(config_of({"pools.failover.talos.version": "1.13.1"}).of.talos.image))
    eventually(lambda: run(MACHINE.boot_id()) not in ("", before), 20)
    assert run(MACHINE.version()) == "1.13.1"

    reset()
    eventually(installed.waits, 20)
    assert (installed.config, installed.is_off, (installed.disk / "installed").exists()) == (None, False, True)
    assert "it was not reset" in reset()


def ask(name=NAME, token=TOKEN, addresses=(ADDRESS,), organisation=""):
    request = trustd.request_for(name, addresses, organisation)
    return trustd.ask(SIGNER, TALOS.certificate.encode(), token, *request)


def test_the_signer_gives_a_day_of_server_use_for_the_nodes_own_name_and_address(signer):
    issued = x509.load_pem_x509_certificate(
        ask(addresses=[ADDRESS, "192.168.1.10"], organisation="os:admin").certificate
    )
    found = SimpleNamespace(**{type(one.value).__name__: one.value for one in issued.extensions})
    assert issued.subject.rfc4514_string() == f"CN={NAME}"
    assert [str(name.value) for name in found.SubjectAlternativeName] == [NAME, ADDRESS]
    assert (list(found.ExtendedKeyUsage), found.BasicConstraints.ca) == ([ExtendedKeyUsageOID.SERVER_AUTH], False)
    assert issued.not_valid_after_utc <= dt.datetime.now(dt.UTC) + dt.timedelta(days=1)


def test_the_signer_refuses_another_name_token_or_address(signer):
    with pytest.raises(grpc.RpcError, match=f"only for the name {NAME}"):
        ask(name="dev-control-1")
    for token in ("", str(keys.machine_token(TALOS, "other")), str(keys.bootstrap_token(TALOS, NAME))):
        with pytest.raises(grpc.RpcError, match="no Talos node of this cluster has that token"):
            ask(token=token)
    with pytest.raises(grpc.RpcError, match="no request for a certificate"):
        trustd.ask(SIGNER, TALOS.certificate.encode(), TOKEN, b"nothing", b"")
    signer.entries = [{**signer.entries[0], "address": "127.0.0.3"}]
    with pytest.raises(grpc.RpcError, match=r"at 127\.0\.0\.3"):
        ask()
