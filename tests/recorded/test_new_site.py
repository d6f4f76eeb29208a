"""A site is one folder and one line."""

import re
import shutil
from pathlib import Path

import pytest

from components.config import sites
from tests.support.stack import ROOT, edited
from tests.support.stacks import SMALL
from tools.sandbox.lan import hosts

SETTINGS = {
    "name": "dev",
    "kubernetes": {"version": "1.34.3"},
    "tiny": {"network": "192.168.1.0/24"},
    "apiEndpoint": {"virtualIp": "192.168.1.10"},
    "pools": {
        "control": {"role": "control-plane", "count": 1, "rack": "b"},
        "metal": {"hosts": {"nuc": {"address": "192.168.1.50"}}},
    },
}


@pytest.fixture
def project(tmp_path):
    shutil.copytree(ROOT / "components", tmp_path / "components")
    shutil.copytree(Path(__file__).with_name("tiny_site"), tmp_path / "components/tiny")
    listing = tmp_path / "components/config/sites.py"
    listing.write_text(listing.read_text().replace('    "hosts",\n', '    "hosts",\n    "tiny",\n'))
    (tmp_path / "manifests").symlink_to(ROOT / "manifests")
    (tmp_path / "Pulumi.yaml").write_text("name: mine\n")
    return tmp_path


def test_a_new_site_builds_one_cluster_with_another_and_has_its_settings_checked(recorded, project):
    stack = recorded(SMALL, project=project)

    def up(changes, **options):
        settings = edited(SETTINGS, {"ssh.privateKey": hosts.key(stack.home, "login").read_text(), **changes})
        program = f"from components import Cluster, parse\nCluster('cluster', parse({settings!r}))\n"
        (project / "__main__.py").write_text(program)
        return stack.up(**options).text

    up({})
    done = {step["name"]: step["inputs"] for step in stack.steps if step["event"] == "done"}
    assert done["dev-control-1"]["create"] == "true b"
    assert done["dev-init"]["connection"]["host"] == "192.168.1.101"
    assert done["dev-metal-nuc-join"]["connection"]["host"] == "192.168.1.50"

    said = up({"pools.control.rack": "c", "pools.control.cores": 4, "pools.metal.rack": "a"}, succeeds=False)
    assert "pools.control.rack: is no rack" in said
    assert "pools.control.cores: does not apply to machines on Tiny" in said
    assert "pools.metal.rack: does not apply to existing hosts" in said
    assert "tiny.network: was 192.168.1.0/24" in up({"tiny.network": "192.168.0.0/23"}, succeeds=False)


@pytest.mark.parametrize("site", sites.FOLDERS)
def test_no_other_module_imports_a_site_or_reads_its_block(site):
    uses = re.compile(rf"^\s*from \.+{site}\b|\bconfig\.{site}\b", re.MULTILINE)
    modules = (path.relative_to(ROOT / "components") for path in (ROOT / "components").rglob("*.py"))
    readers = {str(m) for m in modules if m.parts[0] != site and uses.search((ROOT / "components" / m).read_text())}
    if site == "hetzner":  # no other site has that feature
        readers = {module for module in readers if not module.startswith("features/autoscaling/")}
    assert readers <= {"config/sites.py", "cli/status.py"}  # for the type checker, and for prices
