"""The `keelyard` command. It starts a project, looks, gives access, and puts back what `up` applied or saved."""

import argparse
import shutil
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from .. import __version__
from ..failure import Failure
from .pulumi_cli import Pulumi

if TYPE_CHECKING:
    from ..live.access import Access

# Each verb's function is imported once it is chosen. These are given the stack's name, and the others its cluster.
_WITHOUT_CLUSTER = ("init.command:init", "preview:preview", "recover:recover")


def _read(stack: str | None, cluster: str | None, watcher: str | None) -> "Access":
    for program in ("ssh", "ssh-agent"):
        if not shutil.which(program):
            raise Failure(f"{program} is not on PATH. Install it.")
    if watcher is not None:
        if stack or cluster:
            raise Failure("A watcher's file names its cluster. Leave out --stack and --cluster.")
        from ..features.watcher import credential

        return credential.read(watcher)
    with ThreadPoolExecutor(1) as thread:
        state = thread.submit(Pulumi(stack).export, "--show-secrets")
        from ..history import exported  # this takes as long as the export

    clusters = exported.clusters(state.result())
    if not clusters:
        found = "This stack has no machines yet, or no run of this release of Keelyard has noted them."
        raise Failure(f"{found} Run pulumi up.")
    if cluster is None and len(clusters) == 1:
        (cluster,) = clusters
    if cluster not in clusters:
        raise Failure(f"Choose one of this stack's clusters with --cluster: {', '.join(clusters)}.")
    return clusters[cluster]


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False, argument_default=argparse.SUPPRESS)
    common.add_argument("-s", "--stack", help="the Pulumi stack; by default the selected one")
    common.add_argument("--cluster", help="the cluster's name, if the stack has several")
    parser = argparse.ArgumentParser("keelyard", description=__doc__, parents=[common])
    parser.add_argument("--version", action="version", version=f"keelyard {__version__}", help="print the version")
    verbs = parser.add_subparsers(required=True, metavar="COMMAND")

    def verb(
        group: "argparse._SubParsersAction[argparse.ArgumentParser]", name: str, run: str, about: str
    ) -> argparse.ArgumentParser:
        added = group.add_parser(name, help=about, description=about, parents=[common])
        added.set_defaults(run=run)
        return added

    about = "Writes a project of your own, or adds a stack to one. It changes no file that exists."
    init = verbs.add_parser("init", help=about, description=about)
    init.set_defaults(run="init.command:init")
    init.add_argument("folder", nargs="?", default=".", metavar="FOLDER", help="by default this one")
    init.add_argument("--site", type=str.lower, choices=("hetzner", "proxmox", "hosts"), help="where the cluster runs")
    init.add_argument("-s", "--stack", default=argparse.SUPPRESS, help="the new stack's name; by default dev")
    sets = "answers a question, or gives any other setting that is no secret; it may be repeated"
    init.add_argument("--set", action="append", default=[], dest="sets", metavar="PATH=VALUE", help=sets)
    init.add_argument("-y", "--yes", action="store_true", help="ask nothing, and take the defaults")
    about = "Says what `pulumi up` would do, or what `pulumi destroy` would lose and leave billed. It changes nothing."
    previews = verb(verbs, "preview", "preview:preview", about)
    previews.add_argument("--destroy", action="store_true", help="of `pulumi destroy`")
    about = "Looks at the cluster and its machines, and says what is wrong and what to do."
    status = verb(verbs, "status", "status:status", about)
    form = status.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="for programs")
    form.add_argument("--prometheus", action="store_true", help="as metrics")
    status.add_argument("--watcher", metavar="FILE", help="look with what `keelyard watcher` printed, and no Pulumi")
    notifies = "send what is new or has cleared to this Apprise URL, or to each in this file; it may be repeated"
    status.add_argument("--notify", action="append", default=[], metavar="URL", help=notifies)
    verb(verbs, "watcher", "watcher:watcher", "Prints a credential that can only run `status`. It is a secret.")
    about = "Shows what differs from what the last `pulumi up` applied, and puts it back."
    verb(verbs, "repair", "repair:repair", about).add_argument(
        "-y", "--yes", action="store_true", help="don't ask first"
    )
    about = "Prints the admin's kubeconfig, or that of one of the stack file's users. It is a secret."
    verb(verbs, "kubeconfig", "commands:kubeconfig", about).add_argument("user", nargs="?", metavar="USER")
    about = "Prints a credential for `talosctl` that opens the stack's Talos nodes for a day. It is a secret."
    verb(verbs, "talosconfig", "talos:talosconfig", about).add_argument("node", nargs="?", metavar="NODE")
    about = "Logs in to a node or the gateway, or runs a command there."
    ssh = verb(verbs, "ssh", "commands:ssh", about)
    ssh.add_argument("node", metavar="NODE")
    ssh.add_argument("command", nargs=argparse.REMAINDER, metavar="COMMAND")
    about = "Shows the last lines of a machine's services, of its Kubernetes components, and of Keelyard's last step."
    verb(verbs, "logs", "commands:logs", about).add_argument("node", metavar="NODE")
    backup = verbs.add_parser("backup", help="Lists or takes snapshots of etcd, and backups of volumes.")
    backups = backup.add_subparsers(required=True, metavar="COMMAND")
    about = "Lists the snapshots with their age, size and place, and then the backups of volumes, oldest first."
    verb(backups, "list", "backups:list_backups", about).add_argument("--names", action="store_true", help="names only")
    about = "Takes a snapshot, and with backup.volumes a backup of the volumes, and prints their names."
    verb(backups, "now", "backups:back_up", about).add_argument("node", nargs="?", metavar="NODE")
    about = "Gives an empty stack the state that its cluster left in backup.s3."
    recover = verb(verbs, "recover", "recover:recover", about)
    recover.add_argument("--copy", metavar="NAME", help="which copy, if several clusters have had this name")
    recover.add_argument("--machines-gone", action="store_true", help="take only the keys, to rebuild the cluster")
    return parser


def execute(words: Sequence[str]) -> int:
    """Runs a command. Returns 1 if something is wrong with the cluster, and 2 if the command could not do its work."""
    arguments = vars(_parser().parse_args(words))
    run = arguments.pop("run")
    stack, cluster = arguments.pop("stack", None), arguments.pop("cluster", None)
    try:
        subject = stack if run in _WITHOUT_CLUSTER else _read(stack, cluster, arguments.pop("watcher", None))
        return int(resolve_name(f"{__name__}.{run}")(subject, **arguments))
    except Failure as failure:
        print(f"keelyard: {failure}", file=sys.stderr)
        return 2


def main() -> None:
    try:
        sys.exit(execute(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)
