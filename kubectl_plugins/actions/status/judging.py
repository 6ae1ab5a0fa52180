"""What a caller may set about how a cluster is judged."""

from __future__ import annotations

import copy
import os
from typing import TypeVar

from kubectl_plugins.cluster.client import Cluster, probing
from kubectl_plugins.cluster.gathering import Source
from kubectl_plugins.cluster.origin import HealthRule

SomeSource = TypeVar("SomeSource", bound=Source)
RulesFile = str | os.PathLike[str] | None


def judging(source: SomeSource, probe: bool, health_rules: RulesFile) -> SomeSource:
    return judging_by(source, probe, rules_in(health_rules))


def rules_in(path: RulesFile) -> tuple[HealthRule, ...]:
    if not path:
        return ()
    from kubectl_plugins.actions.status.health_rules import read_rules

    return tuple(read_rules(os.fspath(path)))


def judging_by(source: SomeSource, probe: bool, rules: tuple[HealthRule, ...]) -> SomeSource:
    source = probing(source.for_looking() if isinstance(source, Cluster) else source, probe)
    if not rules:
        return source
    ruled = copy.copy(source)
    ruled.origin = source.origin._replace(health_rules=rules)
    return ruled
