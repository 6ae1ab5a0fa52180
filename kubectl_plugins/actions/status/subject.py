"""What a name on op-status's command line means."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.cluster.gathering import Source

if TYPE_CHECKING:
    from kubectl_plugins.actions.status.explain.target import Explanation
    from kubectl_plugins.actions.status.nodes import Nodes


def subject_of(source: Source, name: str | None, *, nodes: bool = False, **scope: Any) -> Search | Explanation | Nodes:
    if nodes:
        from kubectl_plugins.actions.status.nodes import Nodes

        return Nodes.of(name, **scope)
    if name and "/" in name:
        from kubectl_plugins.actions.status.explain.target import Explanation

        return Explanation.of(source, name, **scope)
    return Search.of(source, name, **scope)
