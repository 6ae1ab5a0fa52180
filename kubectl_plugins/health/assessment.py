"""A judge's notepad: it collects steps and findings, and derives the verdict from them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Any, NamedTuple

from kubectl_plugins.cluster.kinds import EVENT, POD, Kind
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.queries import Gap, Listing, Probe
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.model.codes import NOT_VISIBLE
from kubectl_plugins.model.finding import WORST_FIRST, Finding, Ref, State, in_order, worst
from kubectl_plugins.model.report import Component, Condition, Event, Report, not_checked
from kubectl_plugins.model.wording import plural

_MOST_EVENTS = 3
_WHY_UNSEEN = {
    Gap.FORBIDDEN: ("you may not list them", "Ask for permission to list and watch them."),
    Gap.NOT_SERVED: ("the cluster doesn't serve them", ""),
    Gap.UNAVAILABLE: ("the server fails to give them", "Try again once the server has recovered."),
    Gap.NOT_IN_DUMP: ("the dump has none", "Add them to the dump."),
    Gap.NOT_FETCHED: ("the server has not listed them yet", ""),
    Gap.SKIPPED: ("no probes were wanted", ""),
}


class Detail(IntEnum):
    BRIEF = 0  # to find an operator and its parts: from API objects alone, without events or large bodies
    TROUBLE = 1  # the events of what isn't ready. Each object's cost the server a scan of its namespace's
    CHAIN = 2  # those of running Pods too
    EVENTS = 3  # those of every component
    EVERYTHING = 4  # RBAC and the other components too


class Assessment:
    def __init__(self, snapshot: Snapshot, now: float, detail: Detail = Detail.CHAIN) -> None:
        self.snapshot = snapshot.branch()
        self.aside = snapshot  # for what is no check, so that not seeing it is not reported
        self.origin = snapshot.origin
        self.now = now
        self.detail = detail
        self.findings: list[Finding] = []
        self.components: list[Component] = []
        self.troubles: dict[Ref, Finding] = {}
        self._states: list[State] = []
        self._adjustments: list[Callable[[Finding], Finding]] = []

    @property
    def state(self) -> State:
        """Ready has to be earned: with no step that counts, nothing is known to run."""
        findings = (finding.state for finding in self.findings)
        return worst(*findings, *(self._states or [State.PROGRESSING]))

    @property
    def cause(self) -> Finding | None:
        return next((finding for finding in self.findings if finding.state in (State.FAILED, State.STUCK)), None)

    @property
    def quietly(self) -> Assessment:
        """For what is no check, so that not seeing it is not reported."""
        return Assessment(self.aside, self.now, Detail.TROUBLE)

    @property
    def has_cause(self) -> bool:
        """Whether a fault is known already, so that what follows from it is a symptom and no finding."""
        return self.cause is not None

    def found(self, *findings: Finding | None) -> State:
        """Records each finding once, and gives the state that they leave their object in."""
        for finding in filter(None, findings):
            for adjust in reversed(self._adjustments):
                finding = adjust(finding)
            if finding not in self.findings:
                self.findings.append(finding)
        return worst(*(finding.state for finding in findings if finding))

    def withdraw(self, is_superseded: Callable[[Finding], bool]) -> None:
        """For findings that a later one says better."""
        self.findings = [finding for finding in self.findings if not is_superseded(finding)]

    @contextmanager
    def adjusting(self, adjust: Callable[[Finding], Finding] | None) -> Iterator[None]:
        """Says what the findings of a `with` block mean for the verdict, such as that they are only warnings."""
        outer = self._adjustments
        self._adjustments = [*outer, adjust] if adjust else outer
        try:
            yield
        finally:
            self._adjustments = outer

    def step(self, subject: Obj | Ref, state: State, message: str, depth: int = 0, *, counts: bool = True) -> None:
        """Adds a component. If it `counts`, the verdict isn't Ready before it is; only findings make it worse."""
        conditions = _conditions(subject) if isinstance(subject, Obj) and subject.is_whole else ()
        if_ready = Detail.CHAIN if subject.kind == POD.name else Detail.EVENTS
        needs_events = self.detail >= if_ready if state is State.READY else self.detail > Detail.BRIEF
        events = self.warnings_about(subject) if isinstance(subject, Obj) and needs_events else ()
        self.components.append(Component(Ref.to(subject), state, message, depth, conditions, events))
        if counts:
            self.expect(state)

    def expect(self, state: State) -> None:
        """The verdict isn't Ready unless this is."""
        self._states.append(State.READY if state is State.READY else State.PROGRESSING)

    def adopt(self, other: Assessment) -> None:
        """Takes in a part that was judged by itself, so that an earlier cause hid none of its own."""
        self.found(*other.findings)
        self.components += (component for component in other.components if component not in self.components)
        self._states += other._states
        self.troubles |= other.troubles

    def need(self, listing: Listing, kind: str, namespace: str = "") -> bool:
        """Whether a listing that the verdict depends on was seen. If not, the verdict is Unknown at best."""
        if listing.gap and not any(
            finding.code == NOT_VISIBLE.code and finding.object.kind == kind for finding in self.findings
        ):
            why, advice = _WHY_UNSEEN[listing.gap]
            where = f" in {namespace}" if namespace else ""
            message = f"the verdict depends on {plural(kind)}{where}, and {why}"
            self.found(NOT_VISIBLE.at(Ref(kind, "", namespace), message, evidence=listing.error, advice=advice))
        return listing.seen

    def check(self, listing: Listing, kind: Kind, namespace: str = "") -> bool:
        """Whether a check can be made. One that we may not make changes nothing; one that fails is Unknown."""
        if listing.gap is Gap.UNAVAILABLE:
            self.need(listing, kind.name, namespace)
        return listing.seen

    def probe(self, probe: Probe) -> Listing:
        return Listing(gap=Gap.SKIPPED) if self.detail is Detail.BRIEF else self.snapshot.probe(probe)

    def events_about(self, subject: Obj, **fields: str) -> list[Obj]:
        """The newest first."""
        fields |= {"involvedObject.kind": subject.kind, "involvedObject.name": subject.name}
        found = self.snapshot.list(EVENT, subject.namespace, fields=fields) if subject.namespace else ()
        events = (event for event in found if event.text("involvedObject.uid") in ("", subject.uid))
        return sorted(events, key=lambda event: -last_seen(event))

    def warnings_about(self, subject: Obj) -> tuple[Event, ...]:
        """Its latest Warning events, the newest first."""
        return tuple(
            Event(event.text("reason"), event.text("message"), event.number("count") or 1)
            for event in self.events_about(subject, type="Warning")[:_MOST_EVENTS]
        )

    def report(self, name: str, namespace: str, engine: str, **fields: Any) -> Report:
        # What we couldn't see doesn't matter to the verdict once a cause is known; notChecked still lists it.
        beside_the_point = {NOT_VISIBLE.code} if self.state is not State.UNKNOWN else set()
        return Report(
            self.origin.context,
            name,
            namespace,
            engine,
            self.state,
            findings=in_order(finding for finding in self.findings if finding.code not in beside_the_point),
            components=tuple(self.components),
            not_checked=not_checked(self.snapshot),
            troubles=self.troubles,
            **fields,
        )


def last_seen(event: Obj) -> float:
    return event.time("series.lastObservedTime") or event.time("lastTimestamp") or event.time("eventTime") or 0.0


class Verdict(NamedTuple):
    """A step that is judged and not yet noted."""

    state: State
    message: str
    finding: Finding | None = None


def gravest(verdicts: Iterable[Verdict]) -> Verdict:
    """Among equals, the first that has a finding."""
    return min(verdicts, key=lambda verdict: (WORST_FIRST.index(verdict.state), not verdict.finding))


def _conditions(subject: Obj) -> tuple[Condition, ...]:
    return tuple(
        Condition(*(condition.text(key) for key in ("type", "status", "reason", "message")))
        for condition in subject.parts("status.conditions")
        if condition.text("type")
    )
