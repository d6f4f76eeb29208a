"""Finds the names that a release's user docs show. Only those must last: defaults and wiring may change."""

import json
import re
import subprocess
import sys
from pathlib import Path


def offered(checkout):
    """Returns all that the code has, as `offers.py` lists it."""
    script = Path(__file__).with_name("offers.py")
    return json.loads(subprocess.check_output([sys.executable, script], cwd=checkout))


def _code_in(text):
    return "\n".join(found[1] for found in re.findall(r"(`+)(.+?)\1", text, re.DOTALL))


def _is_in_library_page(name, page):
    """`name` is as in `.hosts`, `load`, `parse(settings) at 0`, `Cluster.outputs` or `StackConfig[pools]`."""
    code = _code_in(page)
    if name.startswith("."):
        return bool(re.search(rf"^(keelyard\.components)?\{name}$", code, re.MULTILINE))
    owner, member, argument = re.match(r"(\w+)(?:\.(\w+))?(?:\((\w+)\))?", name).groups()
    rows = _code_in("\n".join(re.findall(rf"^\| `{owner}\b.*", page, re.MULTILINE | re.IGNORECASE)))
    if argument:
        return bool(re.search(rf"\b{member or owner}\(.*\b{argument}\b", rows))
    return bool(re.search(rf"(^|\.){member or owner}\b", rows, re.MULTILINE))


def documented(checkout):
    """Returns the part of what it offers that its docs show, and what that part demands."""
    found = offered(checkout)
    pages = [checkout / "README.md", *(page for page in checkout.glob("docs/*.md") if page.name != "architecture.md")]
    words = {word for page in pages for word in re.findall(r"[\w/-]+", _code_in(page.read_text()))}
    library = (checkout / "docs/library.md").read_text()
    offers = [
        *(name for name in found["offers"]["python"] if _is_in_library_page(name, library)),
        *found["offers"]["settings"],  # docs/config.md is generated from them
        *(command for command in found["offers"]["commands"] if words.issuperset(command.split())),
    ]
    return {"offers": offers, "demands": [[owner, name] for owner, name in found["demands"] if owner in offers]}


def breaks(then, now):
    """Returns what a user of the `documented` surface would miss in the `offered` one, or would have to add."""
    still_there = {name for names in now["offers"].values() for name in names}
    gone = [f"{name} is gone" for name in then["offers"] if name not in still_there]
    new = [pair for pair in now["demands"] if pair not in then["demands"]]
    return gone + [f"{name} is now required" for owner, name in new if owner in then["offers"]]
