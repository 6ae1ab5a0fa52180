"""--expect: the operators that must be there."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.cluster.fleet import matching
from kubectl_plugins.cluster.names import is_namespace_name
from kubectl_plugins.model.codes import EXPECTATION_UNKNOWN, EXPECTED_MISSING, UNEXPECTED_VERSION
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.fleet import OPERATOR
from kubectl_plugins.model.identity import version_of
from kubectl_plugins.model.report import Report
from kubectl_plugins.support.files import FileError, parse_document, read_text
from kubectl_plugins.support.ranges import Range

_TEXT_FIELDS = ("name", "apiGroup", "namespace", "version")
_FORM = "Under operators, each entry has a name or an apiGroup, and may have a version, a namespace and contexts."


@dataclass(frozen=True)
class Expectation:
    name: str = ""
    api_group: str = ""
    namespace: str = ""
    version: str = ""
    contexts: tuple[str, ...] = ()  # patterns; none means every context

    def applies_to(self, context: str) -> bool:
        return not self.contexts or any(matching(pattern, [context]) for pattern in self.contexts)

    def missing(self, scope: str, blind_spots: str) -> Finding:
        subject = Ref(OPERATOR, self.name or self.api_group, self.namespace)
        what = f"operator {self.name}" if self.name else f"an operator for {self.api_group}"
        place = f"namespace {self.namespace}" if self.namespace else scope
        if blind_spots:
            return EXPECTATION_UNKNOWN.at(
                subject, f"cannot tell whether {what} is in {place}: cannot list {blind_spots}"
            )
        message = f"{what} is expected, and there is none in {place}"
        return EXPECTED_MISSING.at(subject, message, advice="Install it, or change the file of --expect.")

    def wrong_version(self, report: Report) -> Finding | None:
        """A chart's version counts as well as its application's."""
        versions = list(filter(None, dict.fromkeys([version_of(report), report.version])))
        if not self.version or any(map(self._allows, versions)):
            return None
        subject = Ref(OPERATOR, report.name, report.namespace)
        if not versions:
            return EXPECTATION_UNKNOWN.at(subject, f"version {self.version} is expected, and it doesn't show its own")
        message = f"version {self.version} is expected, and {versions[0]} is installed"
        return UNEXPECTED_VERSION.at(subject, message, advice="Install that version, or change the file of --expect.")

    def _allows(self, version: str) -> bool:
        allowed = Range.parse(self.version)
        return version == self.version or bool(allowed and allowed.allows(version))


def read_expectations(path: str | os.PathLike[str]) -> tuple[Expectation, ...]:
    path = os.fspath(path)
    # Verbatim, or else version 1.20 would read as 1.2.
    document = parse_document(read_text(path), path, verbatim_numbers=True)
    if isinstance(document, dict) and (others := sorted(map(str, document.keys() - {"operators"}))):
        raise FileError(path, f"it has no field {others[0]}", fix=_FORM)
    entries = document.get("operators") if isinstance(document, dict) else document
    if not (entries and isinstance(entries, list)):
        raise FileError(path, "it has no list of operators", fix=_FORM)
    expectations = []
    for number, entry in enumerate(entries, 1):
        entry = {"name": entry} if isinstance(entry, str) else entry
        if fault := _fault_in(entry):
            raise FileError(path, f"entry {number} {fault}", fix=_FORM)
        name, api_group, namespace, version = (str(entry.get(key, "")).strip() for key in _TEXT_FIELDS)
        expectations.append(Expectation(name, api_group, namespace, version, tuple(_patterns_in(entry))))
    return tuple(expectations)


def _patterns_in(entry: dict[str, Any]) -> Any:
    patterns = entry.get("contexts", [])
    return [pattern.strip() for pattern in patterns.split(",")] if isinstance(patterns, str) else patterns


def _fault_in(entry: object) -> str:
    if not isinstance(entry, dict):
        return "is neither a name nor a map"
    for key, value in entry.items():
        if key not in (*_TEXT_FIELDS, "contexts"):
            return f"has no field {key}"
        if not value:
            return f"has an empty {key}"
        if key in _TEXT_FIELDS and not isinstance(value, str):
            return f"has a {key} that is not text"
    patterns, version = _patterns_in(entry), entry.get("version", "")
    if not (isinstance(patterns, list) and all(pattern and isinstance(pattern, str) for pattern in patterns)):
        return "has contexts that are not a list of patterns"
    if not (entry.get("name") or entry.get("apiGroup")):
        return "has neither a name nor an apiGroup"
    if "namespace" in entry and not is_namespace_name(entry["namespace"]):
        return f'has the namespace "{entry["namespace"]}", which is no namespace\'s name'
    if set(version) & set("<>=~^!|*, ") and not Range.parse(version):
        return f'has the version "{version}", which is no version or range like ">=1.2 <2"'
    return ""
