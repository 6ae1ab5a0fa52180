"""Prints docs/reference/commands.md from the plugins' own --help."""

import importlib
import pkgutil

import click

import kubectl_plugins
from kubectl_plugins.model.codes import Cause
from kubectl_plugins.support.files import read_documents
from tests.support.programs import ROOT

PLUGINS = ("install", "status", "groups", "catalog", "uninstall", "dev")


def contexts():
    """A click context for each plugin and subcommand."""
    for plugin in PLUGINS:
        command = getattr(importlib.import_module(f"kubectl_plugins.commands.{plugin}"), f"op_{plugin}")
        settings = command.context_settings | {"terminal_width": 100}
        yield (root := click.Context(command, info_name=f"kubectl op-{plugin}", **settings))
        for name, subcommand in getattr(command, "commands", {}).items():
            yield click.Context(subcommand, info_name=name, parent=root, **settings)


def causes():
    names = (each.name for each in pkgutil.walk_packages(kubectl_plugins.__path__, "kubectl_plugins."))
    return {
        value for name in names for value in vars(importlib.import_module(name)).values() if isinstance(value, Cause)
    }


def finding_codes():
    return {each.code for each in causes()}


def shipped_roles(name):
    return list(read_documents(ROOT / f"examples/rbac/{name}.yaml"))


def reference():
    sections = (f"## {each.command_path}\n\n```text\n{each.get_help()}\n```\n" for each in contexts())
    return "# Command reference\n\n`make docs` writes this page from each command's `--help`.\n\n" + "\n".join(sections)


if __name__ == "__main__":
    print(reference(), end="")
