"""The engines by name. Each module of an engine is imported only when it is asked for."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, Any

from kubectl_plugins.support.errors import InvalidRequest

if TYPE_CHECKING:
    from kubectl_plugins.engines.api.apply import Applier
    from kubectl_plugins.engines.api.catalog import CatalogProvider
    from kubectl_plugins.engines.api.engine import Engine
    from kubectl_plugins.engines.api.export import Exporter
    from kubectl_plugins.engines.api.install import Installer
    from kubectl_plugins.model.removal import Uninstaller

# Each with its package. Among equal claims, the first here wins.
ENGINES = {
    "olm": "kubectl_plugins.engines.olm",
    "olm-v1": "kubectl_plugins.engines.olm_v1",
    "kudo": "kubectl_plugins.engines.kudo",
    "helm": "kubectl_plugins.engines.helm",
    "manifests": "kubectl_plugins.engines.manifests",
}


def engines(only: str | None = None) -> list[Engine[Any]]:
    return _load("engine", "ENGINE", only)


def installers(only: str | None = None) -> list[type[Installer[Any]]]:
    return _load("install", "INSTALLER", only)


def uninstallers(only: str | None = None, *, among: Sequence[Engine[Any]] | None = None) -> list[Uninstaller]:
    return _load("uninstall", "plan_uninstall", only, None if among is None else {engine.name for engine in among})


def appliers() -> list[Applier]:
    return _load("apply", "APPLIER", None)


def exporters(only: str | None = None) -> list[Exporter]:
    return _load("export", "export_operators", None, None if only is None else {only})


def catalog_providers(only: str | None = None) -> list[CatalogProvider]:
    return _load("catalog", "PROVIDER", only)


def _load(role: str, name: str, only: str | None, among: Collection[str] | None = None) -> list[Any]:
    """An engine has a capability if it has the module of that name."""
    if only is not None and only not in ENGINES:
        raise InvalidRequest(f'"{only}" is not an engine', fix=f"Choose from {', '.join(ENGINES)}.")
    modules = (
        f"{package}.{role}"
        for engine, package in ENGINES.items()
        if only in (None, engine) and (among is None or engine in among)
    )
    found = [getattr(importlib.import_module(module), name) for module in modules if importlib.util.find_spec(module)]
    if only and not found:
        raise InvalidRequest(f"engine {only} does not support op-{role}")
    return found
