"""Lists what a checkout offers to programs, stack files and scripts. Run in that checkout, it prints JSON.

`demands` are the arguments and settings that can't be left out, each with the function or block that it belongs to.
"""

import argparse
import ast
import importlib
import inspect
import json
import sys
import tomllib
from contextlib import suppress
from pathlib import Path
from unittest import mock

offers = {"python": set(), "settings": set(), "commands": set()}
demands = set()


def add_arguments(owner, function):
    arguments = [one for one in inspect.signature(function).parameters.values() if one.name != "self"]
    for position, argument in enumerate(arguments):
        name = f"{owner}({argument.name})"
        offers["python"].add(name)
        if argument.kind is argument.POSITIONAL_OR_KEYWORD:
            offers["python"].add(f"{name} at {position}")
        if argument.default is argument.empty and argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD):
            demands.add((owner, name))


def add_class(owner, kind):
    for node in ast.walk(ast.parse(inspect.getsource(kind))):
        is_set = isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
        if is_set and ast.unparse(node.value) == "self":
            offers["python"].add(f"{owner}.{node.attr}")
    offers["python"].update(f"{owner}[{name}]" for name in getattr(kind, "model_fields", ()))
    for name, member in vars(kind).items():
        offers["python"].add(f"{owner}.{name}")
        if inspect.isfunction(member):
            add_arguments(owner if name == "__init__" else f"{owner}.{name}", member)


def add_names(package):
    offers["python"].update(f".{path.parent.name}" for path in Path("components").glob("*/__init__.py"))
    for name in package.__all__:
        offers["python"].add(name)
        value = getattr(package, name)
        if inspect.isclass(value):
            add_class(name, value)
        else:
            add_arguments(name, value)


def add_settings(schema, definitions, path):
    offers["settings"].add(path)
    if "$ref" in schema:
        add_settings(definitions[schema["$ref"].rpartition("/")[2]], definitions, path)
    offers["settings"].update(f"{path} may be {choice}" for choice in schema.get("enum", ()))
    demands.update((path, f"{path}.{key}") for key in schema.get("required", ()))
    for key, inner in schema.get("properties", {}).items():
        add_settings(inner, definitions, f"{path}.{key}")
    for inner in (*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")):
        if isinstance(inner, dict):
            add_settings(inner, definitions, path)


def parser_of(entry_point):
    """Starts the command, and stops it as it comes to read its arguments."""
    module, _, function = entry_point.removeprefix("keelyard.").partition(":")
    main = getattr(importlib.import_module(module), function)
    stop = mock.patch.object(argparse.ArgumentParser, "parse_known_args", autospec=True, side_effect=SystemExit)
    with stop as parse, suppress(SystemExit):
        main()
    return parse.call_args.args[0]


def add_command(command, parser):
    offers["commands"].add(command)
    for action in parser._actions:
        if action.dest != "help":
            offers["commands"].update(f"{command} {flag}" for flag in action.option_strings)
        if isinstance(action.choices, dict):
            for verb, inner in action.choices.items():
                add_command(f"{command} {verb}", inner)
        elif not action.option_strings:
            offers["commands"].update(f"{command} {verb}" for verb in action.choices or ())


if __name__ == "__main__":
    sys.path[0] = str(Path.cwd())
    components = importlib.import_module("components")
    add_names(components)
    settings = components.StackConfig.model_json_schema()
    add_settings(settings, settings["$defs"], "keelyard")
    for command, entry_point in tomllib.loads(Path("pyproject.toml").read_text())["project"]["scripts"].items():
        add_command(command, parser_of(entry_point))
    offers["commands"].update(f"bin/{path.name}" for path in Path("bin").iterdir())
    print(json.dumps({"offers": {kind: sorted(names) for kind, names in offers.items()}, "demands": sorted(demands)}))
