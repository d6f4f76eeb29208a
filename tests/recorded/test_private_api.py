"""What Keelyard needs of Pulumi's SDK beyond its documented API. A new SDK that changes it fails here first."""

import re

from tests.support.stack import ROOT
from tests.support.stacks import SMALL

PROGRAM = """
import pulumi
from components.ssh import hooks
from components.state import private
from components.state.last import LastState

stash = pulumi.Stash("note", input="kept")
pulumi.export("awaited", private.wait_for(stash.output))
pulumi.export("saved", [outputs["output"] for _, outputs in LastState().of_type("pulumi:index:Stash", ["note"])])

async def work(say):
    say(f"halfway with {await private.value_of(stash.output)}")

with private.no_stack_traces():
    hooks.task("task", private.without_dependencies(stash.output), work, None, [])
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
    (tmp_path / "__main__.py").write_text(
        f"from components.ssh import hooks\n{work}hooks.task('a', '', work, None, [])"
    )
    assert "TimeoutError" in recorded(SMALL, project=tmp_path).up(succeeds=False).text


def test_one_module_holds_all_of_it():
    private = re.compile(r"pulumi\.(runtime\.(?!is_dry_run|get_root_resource)|_)|\.(future|is_known|resources)\(")
    users = [path.name for path in (ROOT / "components").rglob("*.py") if private.search(path.read_text())]
    assert users == ["private.py"]
