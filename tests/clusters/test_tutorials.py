"""Follows the tutorial in the sandbox, with its own commands and an installed Keelyard."""

import re
import shlex
import shutil

import pytest

from tests.support import manual
from tests.support.stack import ROOT
from tests.support.tutorial import User, step
from tests.support.workspace import HOME
from tools.sandbox import commands
from tools.sandbox.tools.kubernetes import QUICKEST

pytestmark = [pytest.mark.cluster, pytest.mark.release]

VERSION = f" --set kubernetes.version={QUICKEST}"
# What a user would answer when the second `init` asks.
SECOND_ADDRESSES = {
    "hetzner": " --set hetzner.domain=example.org",
    "proxmox": " --set apiEndpoint.virtualIp=192.168.1.110 --set pools.control.firstAddress=192.168.1.111/24"
    " --set pools.general.firstAddress=192.168.1.121/24",
}
CLAIM = """kubectl apply -f - <<END
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
 spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
END
kubectl patch deployment web -p '{"spec": {"template": {"spec": {"volumes":
  [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}}}}'
kubectl wait pvc/data --for=jsonpath={.status.phase}=Bound --timeout=120s
"""


@pytest.fixture
def user(tmp_path):
    commands.down(HOME)
    yield User(tmp_path, KEELYARD_SANDBOX=str(HOME.path))
    commands.down(HOME)


def steady(text):
    """Its words, without the numbers, which differ from run to run."""
    return [re.sub(r"[\d.]+", "N", " ".join(line.split())) for line in text.splitlines() if line.strip()]


@pytest.mark.parametrize(("site", "how"), [("hetzner", "wheel"), ("proxmox", "clone")])
def test_it_leads_to_an_app_on_https_a_second_stack_and_back_to_nothing(user, site, how):
    def inside(lines):
        script = f"export PULUMI_SKIP_CONFIRMATIONS=true\n{lines}"
        return user.run(f"uv run keelyard-sandbox exec -- bash -ec {shlex.quote(script)}")

    source = user.install(how)
    assert VERSION.strip() in (ROOT / "docs/tutorial.md").read_text()
    user.run(step(f"init-{site}").rstrip() + VERSION)
    shutil.rmtree(source)  # the project must need nothing of it
    user.run(step("sync") + step("sandbox"))
    inside(step("build"))
    said = inside(step("access") + step("app") + step("https-hetzner" if site == "hetzner" else "https-lan"))
    assert "No faults, but see the advice." in said
    assert said.endswith("Hello\n")
    inside(CLAIM)

    preview = inside(f"{step('change').splitlines()[0]}\npulumi preview")
    assert re.search(r"demo-general-3 +Ready", inside(step("change")))
    files = "~/.ssh/keelyard/demo"
    saving = manual.marked("docs/security.md", "ssh")
    assert "Host demo-general-3" in inside(f"{saving}ssh-keygen -lf {files}/knownHosts; cat {files}/sshConfig")

    inside(step("second").rstrip() + SECOND_ADDRESSES[site])
    second = user.run("uv run keelyard-sandbox preview Pulumi.production.yaml")
    nodes = {*re.findall(r"production-(?:control|general)-\d", second)}
    assert sorted(nodes) == ["production-control-1", "production-general-1", "production-general-2"]
    assert "StorageClass" in second

    inside(step("destroy"))
    assert list(HOME.path.glob("machines/*")) == []
    if site == "hetzner":
        assert set(steady(manual.marked("README.md", "preview"))) <= set(steady(preview))
