"""Everything in a status that says how its resource is. Each general rule is a row of RULES."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.resources.vocabulary import Mood, mood_of, words_of

# A resource is not well while one of these is False, whatever else is True.
_ESSENTIAL = (
    *("Ready", "Available", "Reconciled", "ReconcileSuccess", "Succeeded", "Successful", "Healthy", "Synced", "Valid"),
    *("Deployed", "Programmed", "Accepted", "Admitted", "ResolvedRefs"),
)
_LIFE_STAGES = ("Configured", "Created", "Admitted", "Accepted", "Installed", "Initialized", "Active")
_STATE_WORDS = ("phase", "state", "status", "health", "stage", "compliant")
_OF_THE_PAST = ("history", "previous", "measurements", "events", "old", "versions")
_WELL = ("ready", "healthy", "available", "synced", "applied")
_COUNTED = ("ready", "available", "updated", "healthy")
_ENDING_KINDS = ("run", "job", "workflow", "experiment", "backup", "restore", "migration", "build", "task", "test")
_UNWELCOME = ("warning", "problem", "issue", "alert", "drift", "change", "violation")  # so NoWarnings is good news
_PAUSING = ("pause", "paused", "suspend", "suspended")
_DEEPEST, _DEEPEST_STATE = 4, 2


class Signal(NamedTuple):
    mood: Mood | None  # None for a phase that we don't understand
    what: str
    evidence: str = ""
    is_main: bool = True  # it speaks for the whole resource, and not for a part of it
    is_stale: bool = False  # it is about an earlier generation


class ResourceInView(NamedTuple):
    resource: Obj
    parts: list[tuple[tuple[str, ...], Obj]]  # the status and each map in it, by path. A list adds no step
    columns: dict[str, str]  # the CRD's printer columns: paths by name

    @property
    def status(self) -> Obj:
        return self.parts[0][1]


def signals_of(resource: Obj, columns: dict[str, str]) -> list[Signal]:
    subject = ResourceInView(resource, list(_parts_of(resource.part("status"), ())), columns)
    return [signal for rule in RULES for signal in rule(subject)]


def complaints_of(resource: Obj) -> list[str]:
    """All that its status says in words about what isn't well, whichever of those decides the verdict."""
    status = resource.part("status")
    texts = [
        signal.evidence for signal in signals_of(resource, {}) if signal.mood is not Mood.GOOD and not signal.is_stale
    ]
    return list(dict.fromkeys(filter(None, [*texts, _explanation(status)])))


def hidden_failure(resource: Obj) -> Obj:
    """A condition that has failed beside Ready, such as that of a database's backups."""
    conditions = resource.parts("status.conditions")
    failed = (entry for entry in conditions if _truth(entry) is False and mood_of(entry.text("reason")) is Mood.FAILING)
    return next((entry for entry in failed if mood_of(entry.text("type")) in (None, Mood.GOOD)), Obj())


def _parts_of(node: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Obj]]:
    if isinstance(node, list):
        for item in node:
            yield from _parts_of(item, path) if isinstance(item, dict) else ()
    elif isinstance(node, dict):
        yield path, Obj(node)
        for key, child in node.items() if len(path) < _DEEPEST else ():
            if isinstance(child, dict | list) and key != "conditions" and not _has_word(key, _OF_THE_PAST):
                yield from _parts_of(child, (*path, str(key)))


def _has_word(key: object, words: tuple[str, ...]) -> bool:
    return any(word in words for word in words_of(str(key)))


def _conditions(subject: ResourceInView) -> Iterator[Signal]:
    """All of them together, also those of each parent, listener and the like."""
    generation = subject.resource.number("metadata.generation")
    shown = {
        match[1] for path in subject.columns.values() if (match := re.search(r"type ?== ?.(\w+).*\.status$", path))
    }
    has_own = bool(subject.status.parts("conditions"))
    for path, part in subject.parts:
        conditions = part.parts("conditions")
        is_ready = any((entry.get("type"), _truth(entry)) == ("Ready", True) for entry in conditions)
        for entry in conditions:
            name, reason = entry.text("type").rpartition("/")[2], entry.text("reason")
            is_essential = name in _ESSENTIAL or (name in shown and not is_ready)
            mood = _mood_of_condition(name, _truth(entry), reason, is_essential, is_ready)
            if mood := mood or (Mood.FAILING if _is_bad_news(entry) and not is_ready else None):
                where = f" in {'.'.join(path)}" if path else ""
                what = f"{name}={entry.get('status')}" + (f" ({reason})" if reason else "") + where
                observed = entry.get("observedGeneration")
                is_main = not (path and has_own) and (is_essential or mood is not Mood.GOOD or name not in _LIFE_STAGES)
                is_stale = isinstance(observed, int) and 0 < observed < generation
                yield Signal(mood, what, entry.text("message"), is_main, is_stale)


def _truth(condition: Obj) -> bool | None:
    return {"true": True, "false": False}.get(str(condition.get("status")).lower())


def _is_bad_news(condition: Obj) -> bool:
    """Of a type with no word that we know, such as NoMatchingInstances."""
    words = words_of(condition.text("type").rpartition("/")[2])
    if not _truth(condition) or any(mood_of(word) or word.startswith(_UNWELCOME) for word in words):
        return False
    said = (mood_of(condition.text("reason")), mood_of(condition.text("message")))
    return words[:1] in (["no"], ["not"], ["missing"]) or Mood.FAILING in said


def _mood_of_condition(name: str, truth: bool | None, reason: str, is_essential: bool, is_ready: bool) -> Mood | None:
    """`is_ready` says that a condition Ready beside it is True, which sums up those of the parts."""
    polarity, why = mood_of(name), mood_of(reason)
    if polarity in (Mood.FAILING, Mood.PAUSED):
        return polarity if truth else None
    if polarity is Mood.UNMET:
        return (why if why in (Mood.BUSY, Mood.PAUSED) else Mood.UNMET) if truth else None
    if polarity is Mood.BUSY:
        if truth:  # a Deployment's Progressing stays True once it is done, and so do its imitators'
            return None if why is Mood.GOOD else Mood.BUSY
        if why is Mood.FAILING:
            return why
        return Mood.BUSY if truth is None and not is_ready else None
    if truth and polarity and why is Mood.FAILING and not is_essential:  # such as Complete, for the reason JobFailed
        return why
    if truth and name == "Running":  # which may be said of a reconcile
        return why
    if truth:
        return Mood.GOOD if polarity is Mood.GOOD or is_essential else None
    if is_ready and not is_essential:
        return Mood.FAILING if truth is False and polarity and why is Mood.FAILING else None
    if truth is False and why in (Mood.FAILING, Mood.PAUSED):
        return why
    if polarity is not Mood.GOOD and not is_essential:
        return None
    return Mood.UNMET if truth is False and is_essential and why is not Mood.BUSY else Mood.BUSY


def _states(subject: ResourceInView) -> Iterator[Signal]:
    """Any field for a phase, a state or health."""
    shown = {path.removeprefix(".status.") for name, path in subject.columns.items() if _has_word(name, _STATE_WORDS)}
    for path, part in subject.parts:
        for key, value in part.items() if len(path) <= _DEEPEST_STATE else ():
            if not (value and isinstance(value, str)):
                continue
            field, words = ".".join((*path, str(key))), words_of(str(key))
            if field in shown or (words and words[-1] in _STATE_WORDS):
                is_main = field in shown or (not path and len(words) == 1)
                mood = _mood_of_state(subject.resource, words, value)
                if is_main or (mood and not (path and mood in (Mood.PAUSED, Mood.UNMET))):
                    what = value if is_main and not path else f"{field}={value}"
                    yield Signal(mood, what, _explanation(part), is_main)


def _mood_of_state(resource: Obj, field: list[str], value: str) -> Mood | None:
    if "health" in field and _has_word(value, ("warn", "warning", "unknown")):
        return Mood.BUSY if value.lower() == "unknown" else Mood.FAILING
    if value.lower() == "running" and set(words_of(resource.kind)[-1:]).intersection(_ENDING_KINDS):
        return Mood.BUSY
    return mood_of(value)


def _explanation(part: Obj) -> str:
    keys = (key for key in part if _has_word(key, ("message", "reason", "description", "error")))
    return max((part[key] for key in keys if isinstance(part[key], str)), key=len, default="")


def _booleans(subject: ResourceInView) -> Iterator[Signal]:
    """Such as ready, healthy and readyToUse."""
    for key, value in subject.status.items():
        if not isinstance(value, bool):
            continue
        mood, what = mood_of(str(key)), f"{key}={str(value).lower()}"
        if _has_word(key, _WELL) and mood is Mood.GOOD:
            is_main = words_of(str(key))[0] in (*_WELL, "is")
            if value or is_main:
                yield Signal(Mood.GOOD if value else Mood.UNMET, what, _explanation(subject.status), is_main)
        elif value and mood in (Mood.FAILING, Mood.PAUSED, Mood.BUSY):
            yield Signal(mood, what, _explanation(subject.status))


def _errors(subject: ResourceInView) -> Iterator[Signal]:
    """A field that is filled only on failure. One for the last error may outlive that."""
    for key, value in subject.status.items():
        if not (value and isinstance(value, str | dict | list) and mood_of(str(key)) is Mood.FAILING):
            continue
        if words_of(str(key))[-1] in _STATE_WORDS and isinstance(value, str) and mood_of(value) is Mood.GOOD:
            continue  # such as a terminalState that is Completed
        if not _has_word(key, ("time", "at", "timestamp", "domains", "domain", "policy", "last")):
            said = Obj(value).text("message") if isinstance(value, dict) else ""
            yield Signal(Mood.FAILING, f"status.{key}", said or str(value))


def _counts(subject: ResourceInView) -> Iterator[Signal]:
    """Those that are ready, against those that are wanted."""
    spec = subject.resource.part("spec")
    for path, part in subject.parts:
        for key, value in part.items() if len(path) <= _DEEPEST_STATE else ():
            words = words_of(str(key)) if isinstance(value, int | str) and not isinstance(value, bool) else []
            if isinstance(value, str) and {"ready", "replicas"} & set(words):
                if share := re.fullmatch(r"(\d{1,9})/(\d{1,9})", value):
                    yield _count(str(key), int(share[1]), int(share[2]), is_main=False)
            elif isinstance(value, int) and len(words) == 2 and words[0] in _COUNTED and words[1] != "bytes":
                noun = words[1]
                wanted = [spec.get(noun) if not path else None, part.get(f"desired{noun.title()}"), part.get(noun)]
                if (number := next((count for count in wanted if isinstance(count, int)), None)) is not None:
                    yield _count(str(key), value, number, is_main=not path)


def _count(key: str, ready: int, wanted: int, *, is_main: bool) -> Signal:
    return Signal(
        Mood.BUSY if ready < wanted else Mood.GOOD, f"{key} {ready} of {wanted}", is_main=is_main and ready < wanted
    )


def _pausing(subject: ResourceInView) -> Iterator[Signal]:
    for mark in pause_marks(subject.resource):
        if mark.startswith("spec."):  # whether its operator heeds an annotation is a guess
            yield Signal(Mood.PAUSED, mark)


def pause_marks(resource: Obj) -> list[str]:
    marks = resource.annotations | resource.labels
    switches = {f"spec.{key}": str(value) for key, value in resource.part("spec").items() if value is True}
    return [key for key, value in (marks | switches).items() if _has_word(key, _PAUSING) and value.lower() != "false"]


RULES: tuple[Callable[[ResourceInView], Iterator[Signal]], ...] = (
    _conditions,
    _states,
    _booleans,
    _errors,
    _counts,
    _pausing,
)
