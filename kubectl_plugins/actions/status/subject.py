"""What a name on op-status's command line means."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.gathering import Source

if TYPE_CHECKING:
    from kubectl_plugins.actions.status.explain.target import Explanation


def subject_of(source: Source, name: str | None, **scope: Any) -> Search | Explanation:
    if name and "/" in name:
        from kubectl_plugins.actions.status.explain.target import Explanation

        return Explanation.of(source, name, **scope)
    return Search.of(source, name, **scope)
