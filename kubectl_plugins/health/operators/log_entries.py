"""The errors in a controller's log, whichever framework wrote them, each with the objects that it names."""

from __future__ import annotations

import contextlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from kubectl_plugins.cluster.objects import Obj, parse_object

_ESCAPES = re.compile(r"\x1b\[[0-9;]*m|\r")
_PAIR = re.compile(r'(?<![\w.-])([A-Za-z][\w.-]*)=("(?:[^"\\]|\\.)*"|\{[^\s]*\}|\S*)')
WORDS_OF_AN_ERROR = ("err", "fail", "panic", "fatal", "exhausted", "\ne0", "\ne1")  # klog's lines start with E
_LEVEL = re.compile(r"^([IWEF])\d{4} |^.{0,70}?\b(TRACE|DEBUG|INFO|WARN\w*|ERROR|ERR|FATAL|CRITICAL|SEVERE)\b")
_HEADER = re.compile(r"^[EF]\d{4} [^\]]*\] |^\[.*?\] Handler '[^']*' failed (temporarily|permanently): ")  # klog, kopf
_LEVEL_KEYS = ("level", "severity", "levelname", "lvl", "log.level")
_MESSAGE_KEYS = ("msg", "message", "fields.message")
_ERROR_KEYS = ("error", "err", "panic", "fields.error", "error.message", "exception.message")
_TRACE_KEYS = ("stacktrace", "stack_trace", "exc_info", "exception", "caller", "source", "errorVerbose")
_NAME_NO_OBJECT = ("controller", "logger", "component", "pkg", "worker", *_LEVEL_KEYS, *_TRACE_KEYS)

# What each framework says when a reconcile has failed, at whichever level.
_RECONCILE_FAILED = re.compile(
    "|".join(
        [
            "Reconciler error|Observed a panic",  # controller-runtime, and so ansible-operator
            r"(?i:error syncing|re-?queuing item|sync \S+ failed)",  # the usual loop around client-go's work queue
            "failed (temporarily|permanently|with an exception)",  # kopf
            "(?i:error during event processing)|Exhausted retries",  # the Java SDK
            r"reconciler for object \S+ failed|reconcile (failed|error)",  # kube-rs
        ]
    )
)
_NAME = r"[a-z0-9](?:[a-z0-9.-]*[a-z0-9])?"
_NAMING = tuple(
    map(
        re.compile,
        [
            rf"(?P<kind>[A-Z]\w*)\.v\w+\.{_NAME}/(?P<name>{_NAME})\.(?P<namespace>[a-z0-9-]+)",  # kube-rs
            rf"(?P<kind>[A-Z]\w*)\.v\w+\.{_NAME}/(?P<name>{_NAME})",
            rf"ResourceID\{{name='(?P<name>{_NAME})', namespace='(?:null|(?P<namespace>{_NAME}))'",  # the Java SDK
            rf"\[(?:(?P<namespace>{_NAME})/)?(?P<name>{_NAME})\] (?:Handler|Timer|Daemon|Sub)",  # kopf
        ],
    )
)
_KEY = re.compile(rf"(?<![\w./-])(?P<namespace>[a-z0-9-]+)/(?P<name>{_NAME})(?![\w/])")
_NEXT_ENTRY = re.compile(r"\[?\d{2,4}[-:/]\d\d|\{|[IWEF]\d{4} ")
_EXCEPTION = re.compile(r"(?m)^(?:Caused by: )?([\w.$]+(?:Error|Exception)\b.*)")
_SERVERS_MESSAGE = re.compile(r'"kind": ?"Status".*?"message": ?("(?:[^"\\]|\\.)*")')
_LONGEST_TRACE = 150


class Mention(NamedTuple):
    kind: str  # empty where the log doesn't say
    namespace: str
    name: str


class LoggedError(NamedTuple):
    time: float
    text: str
    line: str
    mentions: Sequence[Mention]  # the likeliest first
    ends_a_reconcile: bool


def without_colours(line: str) -> str:
    return _ESCAPES.sub("", line)


def essence(line: str) -> str:
    """Of a JSON line, its message and error. Any other line stays whole."""
    return _said_in(_json_fields(line)) or line


def errors_in(lines: Sequence[Obj], candidates: Iterable[int]) -> Iterator[LoggedError]:
    """`candidates` are the numbers of the lines that are worth parsing."""
    for index in candidates:
        logged = lines[index]
        line = without_colours(logged.text("text"))
        if line.endswith("=<"):  # klog goes on with that value, on indented lines
            rest = itertools.takewhile(
                lambda text: text.startswith("\t"), (item.text("text") for item in lines[index + 1 :])
            )
            line = line[:-1] + json.dumps("\n".join(text[1:] for text in rest))
        fields = _json_fields(line) or Obj({key: _unquoted(value) for key, value in _PAIR.findall(line)})
        level = _level_of(line, fields)
        ends_a_reconcile = level != "other" and bool(_RECONCILE_FAILED.search(line.replace('\\"', '"')))
        if level == "error" or ends_a_reconcile:
            text = _first_of(fields, _ERROR_KEYS)
            if not text and ends_a_reconcile:
                text = _cause_in(_first_of(fields, _TRACE_KEYS) or trace_after(lines, index))
            text = text or _first_of(fields, _MESSAGE_KEYS) or _HEADER.sub("", line)
            yield LoggedError(logged.time("time") or 0.0, text, line, _mentions(line, fields), ends_a_reconcile)


def _level_of(line: str, fields: Obj) -> str:
    """The first that it states. In Kubernetes' own JSON format, an error has `err`, and the rest a verbosity."""
    stated = _first_of(fields, _LEVEL_KEYS)
    if not stated and line.startswith("{"):
        stated = "error" if "err" in fields and "v" not in fields else ""
    elif not stated and (word := _LEVEL.search(line)):
        stated = word[1] or word[2]
    if stated.lower().startswith(("e", "f", "crit", "sev", "panic", "dpanic")):
        return "error"
    return "warning" if stated.lower().startswith("w") else "other"


def _json_fields(line: str) -> Obj:
    """Zap's console format has its level and message in columns before them."""
    *columns, last = line.strip().split("\t")
    fields = parse_object(last) if last.startswith("{") else Obj()
    return Obj({"msg": columns[-1], **fields}) if fields and columns else fields


def _unquoted(value: str) -> object:
    if value.startswith(('"', "{")):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value.strip('"')


def _first_of(fields: Obj, keys: Sequence[str]) -> str:
    values = (fields.get(key) or fields.at(key) for key in keys)
    return next((value for value in values if value and isinstance(value, str)), "")


def _said_in(fields: Obj) -> str:
    return ": ".join(dict.fromkeys(filter(None, (_first_of(fields, keys) for keys in (_MESSAGE_KEYS, _ERROR_KEYS)))))


def trace_after(lines: Sequence[Obj], index: int) -> str:
    trace = []
    for line in lines[index + 1 : index + _LONGEST_TRACE]:
        if _NEXT_ENTRY.match(text := without_colours(line.text("text"))):
            break
        trace.append(text)
    return "\n".join(trace)


def _cause_in(trace: str) -> str:
    if answer := _SERVERS_MESSAGE.search(trace):
        return str(_unquoted(answer[1]))
    return next(reversed(_EXCEPTION.findall(trace)), "")


def _mentions(line: str, fields: Obj) -> list[Mention]:
    kind = fields.text("controllerKind") or fields.text("resource_kind")
    for key, value in fields.items():  # such as "Widget": {"name": ..., "namespace": ...}
        if isinstance(value, dict) and Obj(value).text("name") and (key[:1].isupper() or key == "object"):
            named = Obj(value)
            return [
                Mention(named.kind or kind or key.removeprefix("object"), named.text("namespace"), named.text("name"))
            ]
    words = {key: value for key, value in fields.items() if isinstance(value, str) and key not in _NAME_NO_OBJECT}
    place = next((value for key, value in words.items() if re.search("(?i)namespace$|^ns$", key)), "")
    if kind and (name := fields.text("name") or fields.text("resource_name")):
        return [Mention(kind, fields.text("resource_namespace") or fields.text("namespace"), name)]
    framed = (match.groupdict("") for pattern in _NAMING if (match := pattern.search(line)))
    if found := [Mention(match.get("kind", ""), match.get("namespace", ""), match["name"]) for match in framed]:
        return found
    beside = [Mention("", place, value) for key, value in words.items() if "namespace" not in key.lower()]
    text = " ".join(words.values()) if _said_in(fields) else line
    return [*(beside if place else ()), *(Mention("", *match.groups()) for match in _KEY.finditer(text))]
