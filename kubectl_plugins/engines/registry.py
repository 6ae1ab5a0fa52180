"""The engines by name. Each is imported only when it is asked for."""

from __future__ import annotations

import importlib

from kubectl_plugins.errors import InvalidRequest
from kubectl_plugins.plans.engine import Engine

# Among equal claims, the first here wins.
ENGINE_MODULES = {
    "olm": "kubectl_plugins.engines.olm.engine",
    "olm-v1": "kubectl_plugins.engines.olm_v1.engine",
    "kudo": "kubectl_plugins.engines.kudo.engine",
}


def engines(only: str | None = None) -> list[Engine]:
    if only is not None and only not in ENGINE_MODULES:
        raise InvalidRequest(f'"{only}" is not an engine', fix=f"Choose from {', '.join(ENGINE_MODULES)}.")
    return [importlib.import_module(path).ENGINE for name, path in ENGINE_MODULES.items() if only in (None, name)]
