"""What is asked of every cluster."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kubectl_plugins.actions.status.fleet.expectations import Expectation, read_expectations
from kubectl_plugins.actions.status.fleet.inspection import Inspection
from kubectl_plugins.actions.status.judging import RulesFile, rules_in
from kubectl_plugins.actions.status.search import Search
from kubectl_plugins.actions.status.subject import subject_of
from kubectl_plugins.cluster.gathering import Source
from kubectl_plugins.cluster.origin import HealthRule
from kubectl_plugins.model.fleet import ClusterReport
from kubectl_plugins.model.identity import Crds
from kubectl_plugins.support.errors import InvalidRequest


@dataclass(frozen=True, kw_only=True)
class Question:
    name: str | None
    scope: Mapping[str, Any]  # the keywords of `status`
    probe: bool
    rules: tuple[HealthRule, ...]
    expectations: Sequence[Expectation]
    operands: bool
    certificates: bool
    waiting: bool
    known_apis: Mapping[str, set[Crds]] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        name: str | None,
        *,
        waiting: bool = False,
        expect: str | os.PathLike[str] | None = None,
        operands: bool = False,
        in_full: bool = False,
        certificates: bool = False,
        probe: bool = True,
        health_rules: RulesFile = None,
        **scope: Any,
    ) -> Question:
        if expect == "":
            raise InvalidRequest("--expect is empty")
        if expect and (name or operands):
            raise InvalidRequest(f"--expect doesn't go with {'a NAME' if name else '--operands'}")
        if operands and name and "/" in name:
            raise InvalidRequest("--operands doesn't go with TYPE/NAME")
        if expect and scope.get("nodes"):
            raise InvalidRequest("--expect doesn't go with --nodes")
        if expect and not scope.get("namespace"):
            scope["all_namespaces"] = True
        return cls(
            name=name,
            scope={"all_events": in_full, **scope},
            probe=probe,
            rules=rules_in(health_rules),
            expectations=read_expectations(expect) if expect else (),
            operands=operands,
            certificates=certificates,
            waiting=waiting,
        )

    def inspection(self, source: Source) -> Inspection:
        subject = subject_of(source, self.name, waiting=self.waiting, **self.scope)
        if self.operands and isinstance(subject, Search):
            subject = replace(subject, with_resources=True)
        return Inspection(
            name=subject.name,
            namespace=subject.namespace,
            engine=subject.engine,
            subject=subject,
            expectations=[expected for expected in self.expectations if expected.applies_to(source.origin.context)],
            known_apis=self.known_apis,
            waiting=self.waiting,
            with_operands=self.operands,
            with_certificates=self.certificates and isinstance(subject, Search),
        )

    def having_seen(self, clusters: Sequence[ClusterReport]) -> Question:
        """It learns which APIs the names stand for, since another cluster may call the same operator otherwise."""
        known = {name: set(apis) for name, apis in self.known_apis.items()}
        expected = {expected.name for expected in self.expectations}
        for report in (report for cluster in clusters for report in cluster.operators if report.crds):
            if self.name or report.name in expected:
                known.setdefault(self.name or report.name, set()).add(report.crds)
        return replace(self, known_apis=known)
