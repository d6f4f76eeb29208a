"""What Keelyard needs of Pulumi's SDK beyond its documented API. A new SDK that changes it fails here first."""

import re
import subprocess
import sys

from tests.support.stack import ROOT
from tests.support.stacks import SMALL

PROGRAM = """
import pulumi
from components.engine import hooks, private
from components.history.saved import Saved

stash = pulumi.Stash("note", input="kept")
pulumi.export("awaited", private.wait_for(stash.output))
saved = Saved(private.SavedResources()).of_type("pulumi:index:Stash", ["note"])
pulumi.export("saved", [outputs["output"] for _, outputs in saved])

async def work(say):
    say(f"halfway with {await private.value_of(stash.output)}")

with private.no_stack_traces():
    options = pulumi.ResourceOptions(hooks=hooks.before("task", work))
    pulumi.Stash("task", input=private.without_dependencies(stash.output), opts=options)
value, is_known, is_secret, sources = private.unpack(pulumi.Output.secret(stash.output))
pulumi.export("unpacked", [value, is_known, is_secret, sources == [stash]])
pulumi.export("secure", {key: private.is_secure(key) for key in private.whole_config() if key.startswith("mine:")})
"""


def test_each_private_call_does_what_keelyard_needs_of_it(recorded, tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: mine\n")
    (tmp_path / "components").symlink_to(ROOT / "components")
    (tmp_path / "__main__.py").write_text(PROGRAM)
    stack = recorded(SMALL, project=tmp_path)
    assert re.search(r"task creating .*halfway with kept", stack.up().stdout)
    note, task = (r for r in stack.resources() if r["type"] == "pulumi:index:Stash")
    assert ("stackTrace" in note, "stackTrace" in task, "dependencies" in task) == (True, False, False)
    assert stack.outputs()["saved"] == []
    stack.run("pulumi", "config", "set", "plain", "a")
    stack.run("pulumi", "config", "set", "--secret", "hidden", "b")
    stack.run("pulumi", "up", "--yes", "--skip-preview")
    assert stack.outputs() == {
        "awaited": "kept",
        "saved": ["kept"],
        "unpacked": ["kept", True, True, True],
        "secure": {"mine:plain": False, "mine:hidden": True},
    }


def test_a_hook_whose_error_has_no_text_still_fails_its_step(recorded, tmp_path):
    (tmp_path / "Pulumi.yaml").write_text("name: mine\n")
    (tmp_path / "components").symlink_to(ROOT / "components")
    work = "async def work(say):\n    raise TimeoutError\n"
    task = "pulumi.Stash('a', input='', opts=pulumi.ResourceOptions(hooks=hooks.before('a', work)))"
    (tmp_path / "__main__.py").write_text(f"import pulumi\nfrom components.engine import hooks\n{work}{task}")
    assert "TimeoutError" in recorded(SMALL, project=tmp_path).up(succeeds=False).text


def test_one_module_holds_all_of_it():
    private = re.compile(r"pulumi\.(runtime\.(?!is_dry_run|get_root_resource)|_)|\.(future|is_known|resources)\(")
    users = [path.name for path in (ROOT / "components").rglob("*.py") if private.search(path.read_text())]
    assert users == ["private.py"]


def test_importing_the_library_leaves_the_garbage_collector_alone():
    check = "import gc; was = gc.get_threshold(); from components import Cluster; assert gc.get_threshold() == was"
    subprocess.run([sys.executable, "-c", check], cwd=ROOT, check=True)
