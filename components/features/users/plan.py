"""What a preview says and refuses about people's certificates."""

from collections.abc import Iterator

from ...config import Problem
from ...history import settings
from ...history.edit import Edit


def _is_issued(edit: Edit, person: str) -> bool:
    """A run may have numbered it, and failed before it had made it."""
    stash = f"-user-{person}-{(edit.planned.users or {})[person]}"
    return any(name.endswith(stash) for name in edit.last.resources)


def refusals(edit: Edit) -> Iterator[Problem]:
    """A certificate that has run out stops no other edit."""
    for name, person in edit.config.users.items():
        if person.expires and person.expires.isoformat() < edit.today and not _is_issued(edit, name):
            found = f"{person.expires} is in the past, so the new certificate would never work"
            yield Problem(f"users.{name}.expires", f"{found}. Give a later date. To shut {name} out, remove the name")


def sentences(edit: Edit) -> Iterator[str]:
    changed = settings.changed_paths(edit.config, edit.settings_before)
    for name, person in edit.config.users.items():
        is_known = f"users.{name}.role" in edit.last.settings
        if is_known and (f"users.{name}.rotation" in changed or f"users.{name}.expires" in changed):
            lasts = f"until the end of {person.expires}" if person.expires else "for a year"
            yield f"Rotate: {name} gets a new kubeconfig {lasts}, and the old one stops working."
