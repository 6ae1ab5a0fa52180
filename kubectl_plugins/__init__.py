"""Install, wait for and explain Kubernetes operators. Only the names in `__all__` are public."""

import importlib
from typing import TYPE_CHECKING, Any

from kubectl_plugins._version import __version__ as __version__

if TYPE_CHECKING:
    from kubectl_plugins.cluster.client import Cluster, connect
    from kubectl_plugins.engines.installing import install
    from kubectl_plugins.engines.olm.groups.checking import check_groups, describe_group
    from kubectl_plugins.engines.status import list_operators, status
    from kubectl_plugins.engines.uninstalling import uninstall
    from kubectl_plugins.errors import Error, NotFound
    from kubectl_plugins.plans.causes import Refused
    from kubectl_plugins.plans.change import Change
    from kubectl_plugins.plans.report import Finding, Report, State
    from kubectl_plugins.plans.waiting import wait

__all__ = [
    "Change",
    "Cluster",
    "Error",
    "Finding",
    "NotFound",
    "Refused",
    "Report",
    "State",
    "check_groups",
    "connect",
    "describe_group",
    "install",
    "list_operators",
    "status",
    "uninstall",
    "wait",
]

# Each is imported on first use, so that a plugin's --help pays for none of them.
_HOMES = {
    "errors": ("Error", "NotFound"),
    "cluster.client": ("Cluster", "connect"),
    "plans.causes": ("Refused",),
    "plans.change": ("Change",),
    "plans.report": ("Finding", "Report", "State"),
    "plans.waiting": ("wait",),
    "engines.installing": ("install",),
    "engines.uninstalling": ("uninstall",),
    "engines.status": ("list_operators", "status"),
    "engines.olm.groups.checking": ("check_groups", "describe_group"),
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"{__name__}.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
