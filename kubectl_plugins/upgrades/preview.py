"""Collects what an upgrade changes and breaks, and derives the verdict."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Listing
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.health.assessment import Assessment
from kubectl_plugins.model.codes import CANNOT_PREVIEW, OLDER_VERSION
from kubectl_plugins.model.diff import Affected, Diff, Difference
from kubectl_plugins.model.finding import Ref, in_order, worst
from kubectl_plugins.model.report import not_checked
from kubectl_plugins.support.versions import is_newer


class Preview(Assessment):
    def __init__(self, snapshot: Snapshot, name: str, namespace: str, engine: str) -> None:
        super().__init__(snapshot, 0.0)
        self.subject, self.engine = Ref("Operator", name, namespace), engine
        self.differences: list[Difference] = []
        self.affected: list[Affected] = []

    def sees(self, listing: Listing, subject: Obj | Ref, what: str, advice: str = "") -> bool:
        """If not, the upgrade cannot be called safe."""
        if listing.gap:
            message = f"{what} cannot be read ({listing.gap.value})"
            self.found(CANNOT_PREVIEW.at(subject, message, evidence=listing.error, advice=advice))
        return listing.seen

    def warn_if_older(self, subject: Obj | Ref, what: str, version: str, target_version: str) -> None:
        """Once, since a chart and each of its images would all say the same."""
        if is_newer(version, target_version) and not any(item.code == OLDER_VERSION.code for item in self.findings):
            message = f"it is a downgrade: {what} goes from {version} to {target_version}"
            advice = "An older operator may not understand what the newer one has stored."
            self.found(OLDER_VERSION.at(subject, message, advice=advice))

    def diff(self, version: str = "", target_version: str = "", *, is_pending: bool = True) -> Diff:
        return Diff(
            self.origin.context,
            self.subject.name,
            self.subject.namespace,
            self.engine,
            worst(*(finding.state for finding in self.findings)),
            version=version or None,
            target_version=target_version or None,
            findings=in_order(self.findings),
            not_checked=not_checked(self.snapshot),
            differences=tuple(self.differences),
            affected=tuple(self.affected),
            is_pending=is_pending,
        )


def compare(
    area: str, old: Mapping[str, str], new: Mapping[str, str], *, secretly: bool = False
) -> Iterator[Difference]:
    """Each maps subjects to their descriptions, which are left out if they are compared `secretly`."""
    for subject in dict.fromkeys([*new, *old]):
        if old.get(subject) != new.get(subject):
            change = "added" if subject not in old else "removed" if subject not in new else "changed"
            sides: Iterable[str] = () if secretly else (text[subject] for text in (old, new) if subject in text)
            yield Difference(area, change, subject, " → ".join(sides))
