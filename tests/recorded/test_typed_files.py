"""Mistakes in a stack file's text, as the real Pulumi reads it."""

import re

from tests.recorded.release import saved
from tests.support.stack import Stack, edited
from tests.support.stacks import SMALL
from tools.sandbox import commands


def run(stack, verb, *, succeeds, labels="{}", after=""):
    """Past the sandbox, which would write the file anew."""
    stack.configure()
    file = stack.workspace.stack_file(stack.name)
    file.write_text(file.read_text().replace("labels: {}", f"labels: {labels}") + after)
    said = stack.run("pulumi", verb, *["--yes", "--skip-preview"] * (verb == "up"), succeeds=succeeds)
    assert "Traceback" not in said.text
    return said.diagnostics


def test_a_first_run_refuses_them_all():
    with commands.without_nodes() as workspace:
        stack = Stack(workspace, edited(SMALL, {"pools.general.labels": {}, "kubernetes.kubelet.maxPod": 200}))
        labels = "{a: 1.0, b: 010, c: 01234, d: '010', e: 7}"
        said = run(stack, "up", labels=labels, after="keelyard:protect: true\n", succeeds=False)
        named = {"keelyard:protect", "kubernetes.kubelet.maxPod", *(f"pools.general.labels.{key}" for key in "abc")}
        assert set(re.findall(r"(?m)^ {6}(\S+): ", said)) == named
        assert stack.at_hetzner() == []
        assert 'as in "2027-01-31"' in run(stack, "preview", labels="{a: 2027-01-31}", succeeds=False)


def test_a_released_stack_is_refused_too_and_told_what_to_correct():
    with commands.without_nodes() as workspace:
        stack = saved.load(workspace, 1, "hosts")[0]
        said = run(stack, "preview", after="keelyard:protect: true\n", succeeds=False)
        assert re.search(r"keelyard:protect: on line \d+ .* Indent it", said)


def test_a_block_that_an_earlier_pulumi_new_saved_in_quotes_is_refused_until_they_are_gone(recorded):
    stack = recorded(SMALL)
    stack.configure()
    block = "{location: fsn1, adminCidrs: [203.0.113.7], domain: example.com}"
    stack.run("pulumi", "config", "set", "hetzner", block)  # which saves it as `pulumi new` did
    said = stack.run("pulumi", "preview", succeeds=False).text
    assert re.search(r"hetzner: on line \d+ of Pulumi.dev.yaml is one text.*Remove the quotes", said)

    file = stack.workspace.stack_file("dev")
    file.write_text(file.read_text().replace(f"'{block}'", block))
    stack.run("pulumi", "config", "set", "--path", "hetzner.dnsRecords", "false")
    assert "domain: example.com" in file.read_text()
    stack.run("pulumi", "preview")
