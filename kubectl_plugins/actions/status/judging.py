"""What a caller may set about how a cluster is judged."""

from __future__ import annotations

import copy
import os
from typing import TypeVar

from kubectl_plugins.cluster.client import probing
from kubectl_plugins.cluster.gathering import Source

SomeSource = TypeVar("SomeSource", bound=Source)
RulesFile = str | os.PathLike[str] | None


def judging(source: SomeSource, probe: bool, health_rules: RulesFile) -> SomeSource:
    source = probing(source, probe)
    if not health_rules:
        return source
    from kubectl_plugins.actions.status.health_rules import read_rules

    ruled = copy.copy(source)
    ruled.origin = source.origin._replace(health_rules=tuple(read_rules(os.fspath(health_rules))))
    return ruled
