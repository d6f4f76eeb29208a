"""Reads the examples out of the manual."""

import re
import textwrap

from .stack import ROOT


def marked(page, name):
    """The block of code that the page marks with that name."""
    (text,) = re.findall(rf"(?s)<!-- {name} -->\n```\w+\n(.*?)```", (ROOT / page).read_text())
    return text


def edits(section):
    """Its pieces of YAML, and its unmarked commands that edit a stack file."""
    for mark, language, indented in re.findall(r"(?s)(-->\n)? *```(\w*)\n(.*?) *```", section):
        if language == "yaml":
            yield indented
        elif language == "sh" and not mark and "pulumi config" in indented:
            yield textwrap.dedent(indented)
