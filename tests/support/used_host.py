"""Runs the steps' real shell functions against a host's files, which lie under a temporary folder."""

import re
from dataclasses import replace

from components.ssh import script

from . import shell

_ABSOLUTE = re.compile(r"""(?<=[\s="'({,<])(?=/(etc|run|usr/l|proc|var/))""")
_NEW = {
    "etc/resolv.conf": "nameserver 192.168.1.1\n",
    "etc/fstab": "",
    "etc/apt/sources.list": "deb http://deb.debian.org/debian trixie main\n",
    "proc/cmdline": "quiet\n",
    "proc/swaps": "Filename Type Size Used Priority\n",
    "dpkg/status": "",
    "calls": "",
}
# systemctl answers from `units/NAME`, which holds "UNIT_FILE_STATE ACTIVE_STATE [SOURCE_PATH OR EXEC_START]".
# apt, dpkg-query and findmnt are the real ones.
_PROGRAMS = """
export APT_CONFIG=$ROOT/apt.conf DPKG_ADMINDIR=$ROOT/dpkg LIBMOUNT_FSTAB=$ROOT/etc/fstab
note_call() { echo "$*" >>"$ROOT/calls"; }
modinfo() { false; }
sleep() { SECONDS=$((SECONDS + 100)); }
sync() { :; }
systemctl() {
  local unit=${*: -1} state=not-found activity=inactive more=''
  [[ $unit == *.* ]] || unit+=.service
  [ ! -e "$ROOT/units/$unit" ] || read -r state activity more <"$ROOT/units/$unit" || true
  case $* in
  *is-enabled*) echo "$state" && [ "$state" = enabled ] ;;
  *is-active*) [ "$activity" = active ] ;;
  *ActiveState*) echo "$activity" ;;
  *SourcePath* | *ExecStart*) echo "$more" ;;
  list-unit-files*) (cd "$ROOT/units" && grep -H . ${*:4} | sed -E 's/:([^ ]*).*/  \\1  enabled/') ;;
  *) note_call systemctl "$@" ;;
  esac
}
"""


def packages(versions, want="install", **fields):
    """Returns dpkg's record of these packages."""
    more = "".join(f"{name}: {value}\n" for name, value in fields.items())
    usual = f"Status: {want} ok installed\nArchitecture: all\nMaintainer: a\nDescription: a\n{more}"
    return "".join(f"Package: {name}\nVersion: {version}\n{usual}\n" for name, version in versions.items())


class UsedHost:
    def __init__(self, root, files=None):
        self.root = root
        folders = f'Dir::Etc "{root}/etc/apt"; Dir::Cache "{root}/cache"; Dir::State "{root}/apt";'
        self.write({"apt.conf": f'{folders} Dir::State::status "{root}/dpkg/status";\n', **_NEW, **(files or {})})

    def write(self, files):
        """Takes paths from the host's root, without the first slash. ROOT in a path or a text stands for that root."""
        for name, text in files.items():
            file = self.root / name.replace("ROOT", str(self.root))
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text.replace("ROOT", str(self.root)))

    def read(self, name):
        return (self.root / name).read_text().replace(str(self.root), "")

    def calls(self):
        """Returns what the last run did with systemctl, and with any program whose stand-in uses `note_call`."""
        return self.read("calls").splitlines()

    def run(self, files, body="", programs="", **data):
        """`programs` defines functions in place of more of the host's programs."""
        self.write({"calls": ""})
        moved = _ABSOLUTE.sub(str(self.root), "".join(map(script.source, files)))
        text = f"{_PROGRAMS}{programs}\n{moved}{body}"
        ran = shell.step(self.root, [], text, ROOT=str(self.root), **data)
        assert "command not found" not in self.read("var/log/keelyard/test.log")
        return replace(ran, stderr=ran.stderr.replace(str(self.root), ""))
