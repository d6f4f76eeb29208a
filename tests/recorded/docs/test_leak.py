"""The commands of "After a leak or a departure", in the page's order."""

import json

from tests.support import manual
from tests.support.bucket import served
from tests.support.stack import Stack
from tests.support.stacks import SMALL, WITH_COPY
from tools.sandbox import commands
from tools.sandbox.api import hetzner
from tools.sandbox.internet import s3

PASSPHRASE = "another passphrase"
ANSWERS = {
    "change-secrets-provider": PASSPHRASE,
    "hcloud:token": hetzner.TOKEN,
    "accessKey": s3.ACCESS_KEY,
    "secretKey": s3.SECRET_KEY,
    "backup.password": "another password that is long enough",
}


def test_the_page_replaces_every_key_under_a_new_passphrase():
    with commands.without_nodes() as workspace, served(workspace.home, 9):
        stack, new = Stack(workspace, {**SMALL, "backup": WITH_COPY}), {"PULUMI_CONFIG_PASSPHRASE": PASSPHRASE}
        stack.up()
        before = stack.outputs()
        for block, env in (("passphrase", {}), ("credentials", new), ("one-edit", new)):
            for line in manual.marked("docs/leak.md", block).splitlines():
                answer = next((value for words, value in ANSWERS.items() if words in line), "")
                stack.run("bash", "-c", line, stdin=f"{answer}\n", env=env)
        said = stack.run("pulumi", "up", "--yes", env=new).text
        for keys in ("the SSH keys", "the CAs", "the encryption key", "the backups' keys", "the admin"):
            assert f"Rotate: {keys}" in said
        after = json.loads(stack.run("pulumi", "stack", "output", "--json", "--show-secrets", env=new).stdout)
        assert [name for name in ("kubeconfig", "sshPrivateKey", "knownHosts") if after[name] == before[name]] == []
        stack.run("pulumi", "up", "--yes", "--expect-no-changes", env=new)
        stack.run("pulumi", "stack", "export", "--show-secrets", succeeds=False)
