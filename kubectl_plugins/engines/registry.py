"""The engines by name. Each is imported only when it is asked for."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from kubectl_plugins.errors import InvalidRequest

if TYPE_CHECKING:
    from kubectl_plugins.plans.catalogs import Shelf
    from kubectl_plugins.plans.engine import Engine
    from kubectl_plugins.plans.removal import Remover

# Among equal claims, the first here wins.
ENGINE_PACKAGES = {"olm": "olm", "olm-v1": "olm_v1", "kudo": "kudo"}


def engines(only: str | None = None) -> list[Engine]:
    return _load("engine", "ENGINE", only)


def removers(only: str | None = None) -> list[Remover]:
    return _load("uninstalling", "REMOVER", only)


def shelves(only: str | None = None) -> list[Shelf]:
    return _load("shelf", "SHELF", only)


def _load(module: str, name: str, only: str | None) -> list[Any]:
    if only is not None and only not in ENGINE_PACKAGES:
        raise InvalidRequest(f'"{only}" is not an engine', fix=f"Choose from {', '.join(ENGINE_PACKAGES)}.")
    paths = (
        f"{__package__}.{package}.{module}" for engine, package in ENGINE_PACKAGES.items() if only in (None, engine)
    )
    return [getattr(importlib.import_module(path), name) for path in paths]
