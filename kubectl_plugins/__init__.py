"""Install, wait for and explain Kubernetes operators. Only the names in `__all__` are public."""

import importlib
from typing import TYPE_CHECKING, Any

from kubectl_plugins._version import __version__ as __version__

if TYPE_CHECKING:
    from kubectl_plugins.actions.apply.action import apply
    from kubectl_plugins.actions.catalog.add import add_catalog
    from kubectl_plugins.actions.catalog.remove import remove_catalog
    from kubectl_plugins.actions.catalog.search import list_catalogs, search_catalogs, show_package
    from kubectl_plugins.actions.groups.change import repair_groups, set_targets
    from kubectl_plugins.actions.groups.check import check_groups, describe_group, operators_acting_on
    from kubectl_plugins.actions.install.action import diff, install
    from kubectl_plugins.actions.restore.action import restore
    from kubectl_plugins.actions.rollback.action import rollback
    from kubectl_plugins.actions.runtime.wait import wait
    from kubectl_plugins.actions.status.action import list_operators, status, wait_for, watch
    from kubectl_plugins.actions.status.dumps import load_dump, save_dump
    from kubectl_plugins.actions.status.explain.target import explain
    from kubectl_plugins.actions.status.export import export
    from kubectl_plugins.actions.status.fleet.action import survey, wait_for_fleet, watch_fleet
    from kubectl_plugins.actions.status.nodes import check_nodes
    from kubectl_plugins.actions.status.operands import list_operands
    from kubectl_plugins.actions.uninstall.action import remove_leftovers, uninstall
    from kubectl_plugins.actions.uninstall.manifests import uninstall_manifests
    from kubectl_plugins.cluster.backups import list_backups
    from kubectl_plugins.cluster.client import Cluster, connect
    from kubectl_plugins.cluster.fleet import Fleet, connect_fleet
    from kubectl_plugins.model.change import Change
    from kubectl_plugins.model.codes import Refused
    from kubectl_plugins.model.finding import Finding, State
    from kubectl_plugins.model.fleet import FleetReport
    from kubectl_plugins.model.report import Report
    from kubectl_plugins.support.cancellation import Cancellation
    from kubectl_plugins.support.errors import Cancelled, Error, NotFound
    from kubectl_plugins.terminal.junit import to_junit
    from kubectl_plugins.terminal.metrics import to_prometheus

__all__ = [
    "Cancellation",
    "Cancelled",
    "Change",
    "Cluster",
    "Error",
    "Finding",
    "Fleet",
    "FleetReport",
    "NotFound",
    "Refused",
    "Report",
    "State",
    "add_catalog",
    "apply",
    "check_groups",
    "check_nodes",
    "connect",
    "connect_fleet",
    "describe_group",
    "diff",
    "explain",
    "export",
    "install",
    "list_backups",
    "list_catalogs",
    "list_operands",
    "list_operators",
    "load_dump",
    "operators_acting_on",
    "remove_catalog",
    "remove_leftovers",
    "repair_groups",
    "restore",
    "rollback",
    "save_dump",
    "search_catalogs",
    "set_targets",
    "show_package",
    "status",
    "survey",
    "to_junit",
    "to_prometheus",
    "uninstall",
    "uninstall_manifests",
    "wait",
    "wait_for",
    "wait_for_fleet",
    "watch",
    "watch_fleet",
]

# Each is imported on first use, so that a plugin's --help pays for none of them.
_MODULES = {
    "support.errors": ("Cancelled", "Error", "NotFound"),
    "support.cancellation": ("Cancellation",),
    "cluster.client": ("Cluster", "connect"),
    "model.codes": ("Refused",),
    "model.change": ("Change",),
    "model.finding": ("Finding", "State"),
    "model.report": ("Report",),
    "actions.runtime.wait": ("wait",),
    "actions.install.action": ("diff", "install"),
    "actions.uninstall.action": ("remove_leftovers", "uninstall"),
    "actions.uninstall.manifests": ("uninstall_manifests",),
    "actions.restore.action": ("restore",),
    "actions.rollback.action": ("rollback",),
    "cluster.backups": ("list_backups",),
    "actions.status.explain.target": ("explain",),
    "actions.apply.action": ("apply",),
    "actions.status.export": ("export",),
    "actions.status.nodes": ("check_nodes",),
    "actions.status.operands": ("list_operands",),
    "actions.status.action": ("list_operators", "status", "wait_for", "watch"),
    "cluster.fleet": ("Fleet", "connect_fleet"),
    "model.fleet": ("FleetReport",),
    "actions.status.fleet.action": ("survey", "wait_for_fleet", "watch_fleet"),
    "terminal.junit": ("to_junit",),
    "terminal.metrics": ("to_prometheus",),
    "actions.status.dumps": ("load_dump", "save_dump"),
    "actions.catalog.search": ("list_catalogs", "search_catalogs", "show_package"),
    "actions.catalog.add": ("add_catalog",),
    "actions.catalog.remove": ("remove_catalog",),
    "actions.groups.check": ("check_groups", "describe_group", "operators_acting_on"),
    "actions.groups.change": ("repair_groups", "set_targets"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
