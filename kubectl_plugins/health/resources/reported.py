"""Which of the errors that an operator reports belong to which resource, and whether they still hold."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from kubectl_plugins.cluster.failures import Reason, classify
from kubectl_plugins.cluster.kinds import CONFIG_MAP, EVENT, QUOTA, SECRET, SERVICE
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.assessment import Assessment, last_seen
from kubectl_plugins.health.operators.denials import DENIED
from kubectl_plugins.health.operators.log_entries import LoggedError, Mention
from kubectl_plugins.health.resources.reconcile import edited_at, status_written_at
from kubectl_plugins.health.resources.signals import complaints_of
from kubectl_plugins.health.resources.verdict import Judged
from kubectl_plugins.model.finding import Ref, SaidBy, State

# A controller meets these all day, and its next try succeeds.
_PASSING = re.compile(
    r"the object has been modified|context canceled|^events?\b\S* (\S+ )?is forbidden|because it is being terminated"
)
_REFUSALS = (Reason.POLICY_DENIED, Reason.WEBHOOK_DENIED, Reason.QUOTA_EXCEEDED)  # which its spec doesn't explain
_QUOTED_NAME = re.compile(r'"([a-z0-9][a-z0-9.-]*)"')
_ABSENT = re.compile(
    r"(?i)\b(?P<kind>service|secret|configmap)s? "
    r"""(?:not found: (?P<namespace>[\w-]+)/(?P<key>[\w.-]+)|["'](?:[\w-]+/)?(?P<name>[\w.-]+)["'] not found)"""
)
_LONGEST_BACKOFF = 1000.0
_SECONDS_TO_PASS = 5.0  # errors that end sooner are a start's teething
_SLACK = 2.0  # timestamps have whole seconds, and a status that names an error follows it
_TRIES_OF_A_HABIT = 3


@dataclass(frozen=True)
class Guessed(SaidBy):
    """The error names no resource, so it may be about a namesake in another namespace."""


@dataclass
class Reported:
    """What an operator has said of one resource, or of none that we can name."""

    text: str = ""
    times: list[float] = field(default_factory=list)
    count: int = 0
    ends_a_reconcile: bool = False
    is_guessed: bool = False

    def add(self, error: LoggedError, *, is_guessed: bool = False) -> None:
        """The framework's own line has the whole error, so it outranks those beside it."""
        if error.ends_a_reconcile or not self.ends_a_reconcile or error.time > self.times[-1] + _SLACK:
            self.text, self.ends_a_reconcile, self.is_guessed = error.text, error.ends_a_reconcile, is_guessed
        self.times.append(error.time)
        self.count += 1

    def recurs(self, now: float) -> bool:
        """It has come again and again, and by its backoff the next one is not overdue."""
        moments = sorted(set(self.times))
        if moments[-1] - moments[0] < _SECONDS_TO_PASS or len(moments) < _TRIES_OF_A_HABIT:
            return False
        gap = max(later - earlier for earlier, later in itertools.pairwise(moments[-_TRIES_OF_A_HABIT:]))
        return now - moments[-1] <= min(2 * gap, _LONGEST_BACKOFF) + _SECONDS_TO_PASS


def reported_errors(
    assessment: Assessment,
    resources: Sequence[Judged],
    kinds: Collection[str],
    errors: Iterable[LoggedError],
    since: float,
) -> tuple[dict[Ref, Reported], list[Reported]]:
    """Those that hold, by resource, and those that recur and are about none. `since` is when the operator started."""
    index = _Index(resources)
    tied: dict[Ref, Reported] = defaultdict(Reported)
    loose: dict[str, Reported] = defaultdict(Reported)
    edits: dict[Ref, float] = {}
    for error in sorted(errors, key=lambda error: error.time):
        if _PASSING.search(error.text):
            continue
        subjects = named = index.named_in(error)
        if not subjects and error.ends_a_reconcile:
            subjects = [judged for judged in index.guessed_from(error) if _could_meet(assessment, judged, error.text)]
        for subject in subjects:
            if (ref := Ref.to(subject.resource)) not in edits:
                edits[ref] = edited_at(subject.resource)
            if error.time >= edits[ref]:
                tied[ref].add(error, is_guessed=not named)
        is_of_one_that_is_gone = any(mention.kind in kinds for mention in error.mentions)
        if error.ends_a_reconcile and not (subjects or is_of_one_that_is_gone):
            loose[shape_of(error.text)].add(error)
    holding = {ref: said for ref, said in tied.items() if _holds(assessment, index.by_ref[ref], said)}
    for judged, said in _warning_events(assessment, resources, since):
        if _holds(assessment, judged, said):
            holding.setdefault(Ref.to(judged.resource), said)
    for judged in filter(_waits, resources):
        refusals = (
            text for text in complaints_of(judged.resource) if DENIED.search(text) or classify(text).reason in _REFUSALS
        )
        if (text := next(refusals, "")) and not _PASSING.search(text):
            holding[Ref.to(judged.resource)] = Reported(text, [assessment.now], 1)
    return holding, [said for said in loose.values() if said.recurs(assessment.now)]


def shape_of(error: str) -> str:
    """The same for errors that differ only in names and numbers."""
    return re.sub(r'"[^"]*"|\S+/\S+|\d+', "", error)


def _holds(assessment: Assessment, judged: Judged, said: Reported) -> bool:
    resource, state = judged.resource, judged.verdict.state
    written, last = status_written_at(resource), said.times[-1]
    if _has_come_since(assessment, resource, said.text):
        return False
    if said.text.startswith("terminal error: "):  # controller-runtime doesn't try again, so it says so only once
        return written <= last + _SLACK
    if state is State.READY:  # some operators write Ready in the middle of each reconcile that then fails
        return (written <= last - _SLACK or assessment.now - last < _SLACK) and said.recurs(assessment.now)
    if said.recurs(assessment.now):
        return True
    if written > last + _SLACK or (state is not State.STUCK and assessment.now - said.times[0] < _SECONDS_TO_PASS):
        return False
    # After a single error, the next try may have gone well and left the status as it was.
    return state is State.STUCK or not written or said.count >= _TRIES_OF_A_HABIT


def _could_meet(assessment: Assessment, judged: Judged, error: str) -> bool:
    """Namespaces often have resources of the same name. One of those may be gone, and a quota holds in only one."""
    if f'{judged.kind.resource} "{judged.resource.name}" not found' in error:
        return False
    failure, place = classify(error), judged.resource.namespace
    if failure.reason is not Reason.QUOTA_EXCEEDED or not place:
        return True
    return not assessment.aside.list(QUOTA, place, name=failure.by, metadata_only=True).absent


def _has_come_since(assessment: Assessment, resource: Obj, error: str) -> bool:
    if not (absent := _ABSENT.search(error)):
        return False
    kind = next(kind for kind in (SERVICE, SECRET, CONFIG_MAP) if kind.name.lower() == absent["kind"].lower())
    place, name = absent["namespace"] or resource.namespace, absent["key"] or absent["name"]
    return bool(place and assessment.snapshot.list(kind, place, name=name, metadata_only=True))


def _warning_events(
    assessment: Assessment, resources: Sequence[Judged], since: float
) -> Iterator[tuple[Judged, Reported]]:
    """A list of Events costs the server a scan, so only where a resource isn't Ready."""
    unready = {judged.resource.uid: judged for judged in resources if judged.verdict.state is not State.READY}
    # The Events of a cluster-scoped object are in the namespace default.
    places = {(judged.resource.namespace or "default", judged.kind.name) for judged in unready.values()}
    for place, kind in sorted(places):
        events = assessment.snapshot.list(EVENT, place, fields={"type": "Warning", "involvedObject.kind": kind})
        for event in sorted(events, key=lambda event: -last_seen(event)):
            judged, text = unready.get(event.text("involvedObject.uid")), event.text("message")
            if judged and last_seen(event) >= max(since, edited_at(judged.resource)) and not _PASSING.search(text):
                if assessment.now - last_seen(event) > 2 * _LONGEST_BACKOFF and complaints_of(judged.resource):
                    continue  # it no longer happens, and the status says what does
                first = event.time("firstTimestamp") or event.time("eventTime") or last_seen(event)
                count = event.number("series.count") or event.number("count", 1)
                yield judged, Reported(text, [first, last_seen(event)], count)


class _Index:
    def __init__(self, resources: Sequence[Judged]) -> None:
        """Most operators log no error, so each part is made only once it is needed."""
        self._resources = resources

    @cached_property
    def by_ref(self) -> dict[Ref, Judged]:
        return {Ref.to(judged.resource): judged for judged in self._resources}

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], list[Judged]]:
        index = defaultdict(list)
        for judged in self._resources:
            index[judged.resource.namespace, judged.resource.name].append(judged)
        return index

    @cached_property
    def _waiting(self) -> dict[str, list[Judged]]:
        index = defaultdict(list)
        for judged in filter(_waits, self._resources):
            index[judged.resource.name].append(judged)
        return index

    def named_in(self, error: LoggedError) -> list[Judged]:
        """Resources of several kinds often share a name."""
        for mention in error.mentions:
            if candidates := self._answering_to(mention):
                line = error.line.lower()
                return [max(candidates, key=lambda judged: (judged.kind.name.lower() in line, _waits(judged)))]
        return []

    def _answering_to(self, mention: Mention) -> list[Judged]:
        candidates = self._by_name.get((mention.namespace, mention.name), [])
        return [judged for judged in candidates if mention.kind.lower() in ("", judged.kind.name.lower())]

    def guessed_from(self, error: LoggedError) -> list[Judged]:
        """Where only the child is named, it mostly starts with the name of a resource that waits for it."""
        if any(mention.kind for mention in error.mentions):
            return []
        denial = DENIED.search(error.text)
        place = denial["namespace"] if denial else None
        for name in _QUOTED_NAME.findall(error.text):
            words = name.split("-")
            for length in range(len(words), 0, -1):
                found = self._waiting.get("-".join(words[:length]), [])
                if found := [judged for judged in found if place in (None, judged.resource.namespace)]:
                    return found
        waiting = (judged for alike in self._waiting.values() for judged in alike)
        return [judged for judged in waiting if place and judged.resource.namespace == place]


def _waits(judged: Judged) -> bool:
    return judged.verdict.state in (State.PROGRESSING, State.STUCK)
