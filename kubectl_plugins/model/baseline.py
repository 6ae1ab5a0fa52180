"""How an operator's resources were before it was changed."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from kubectl_plugins.cluster.kinds import Kind
from kubectl_plugins.model.finding import Ref


@dataclass(frozen=True)
class Noted:
    kind: Kind
    object: Ref
    uid: str
    is_well: bool  # by itself, however its operator is
    faults: Sequence[str]  # the codes of what stood in its way all the same
    pods: Mapping[str, int]  # how often each has restarted, by uid
    templates: Mapping[str, str]  # a digest of each workload's Pod template, by uid
    unsettled: Sequence[str]  # the uids of those that weren't ready


@dataclass(frozen=True)
class Baseline:
    operator: Ref
    engine: str
    resources: Sequence[Noted]
    unseen: Sequence[str] = ()  # the kinds that the server failed to list
