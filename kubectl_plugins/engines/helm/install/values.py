"""The values that were asked for. Helm reads them, so we take whatever it takes."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections import ChainMap
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import yaml

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.support.files import FileError, read_text, yaml_events
from kubectl_plugins.support.go_scalars import as_key, plain_scalar
from kubectl_plugins.support.masking import masked, masked_object
from kubectl_plugins.support.yaml_writing import to_yaml

_NEXT_KEY = r"(?<!\\)\."
_NEXT_ASSIGNMENT = r"(?<!\\),(?=[^,{}=]+=)(?![^{]*\})"
_SWITCHES = ("true", "false", "null", "0")  # no credential, and as a string from a file each would count as on


class Values(NamedTuple):
    """In the order in which they override each other."""

    files: Mapping[str, bytes]  # as UTF-8, however they were saved, under names for helm's private folder
    flags: Sequence[str]  # for helm. A credential is in one of the files, since anyone can see a command line
    private: list[str]  # what an error of helm's might quote from them, the longest first
    paths: Collection[tuple[str, ...]] = ()  # of the settings that they give
    resets: bool = False  # the release's earlier values don't count

    def on_top_of(self, release: Obj) -> Values:
        """Helm's own way of reusing values loses a null, which should remove the chart's default."""
        kept = {} if self.resets else _without(release.part("config"), self.paths)
        name, stored = "kubectl-op-stored.yaml", to_yaml(kept).encode()
        return self._replace(files={name: stored, **self.files}, flags=["--values", name, *self.flags])

    def left_out(self, release: Obj) -> list[str]:
        """The release's settings that they don't give, masked."""
        given = {*self.paths}
        shown = _settings_in(masked_object(dict(release.part("config"))))
        return [
            f"{'.'.join(path)}={json.dumps(value, ensure_ascii=False)}"
            for path, value in shown
            if given.isdisjoint(path[:length] for length in range(1, len(path) + 1))
        ]


def _without(values: Mapping[str, Any], paths: Collection[tuple[str, ...]]) -> dict[str, Any]:
    """So that --set replaces a list, and doesn't add to it."""
    kept = {}
    for key, value in values.items():
        below = [path[1:] for path in paths if path[0] == key]
        if not below:
            kept[key] = value
        elif all(below) and isinstance(value, dict):
            kept[key] = _without(value, below)
    return kept


def read_values(sources: Sequence[str | os.PathLike[str] | Mapping[str, Any]], settings: Sequence[str]) -> Values:
    texts = [
        ("the values", to_yaml(json.loads(json.dumps(source, default=str))))
        if isinstance(source, Mapping)
        else (os.fspath(source), read_text(os.fspath(source)))
        for source in sources
    ]
    return values_from(texts, settings)._replace(paths=_paths_in(texts, settings))


def _paths_in(texts: Sequence[tuple[str, str]], settings: Sequence[str]) -> set[tuple[str, ...]]:
    streams = (iter(yaml_events(text, name)) for name, text in texts)
    documents = (_keys_of(next(events), events, {}) for events in streams for each in events if _starts_document(each))
    keys = (
        each.partition("=")[0].partition("[")[0] for setting in settings for each in re.split(_NEXT_ASSIGNMENT, setting)
    )
    return {
        *(path for document in documents if isinstance(document, dict) for path, _ in _settings_in(document)),
        *(tuple(name.replace("\\.", ".") for name in re.split(_NEXT_KEY, key)) for key in keys),
    }


def _keys_of(event: yaml.Event, rest: Iterator[yaml.Event], anchors: dict[str | None, Any]) -> Any:
    """A node with its scalars as text. PyYAML's loaders refuse unknown tags and repeated anchors, which helm takes."""
    assert isinstance(event, yaml.NodeEvent)
    if isinstance(event, yaml.AliasEvent):
        return anchors.get(event.anchor)
    node: Any
    if isinstance(event, yaml.ScalarEvent):
        node = event.value if event.style else as_key(plain_scalar(event.value))
    else:
        inside = itertools.takewhile(lambda each: not isinstance(each, yaml.CollectionEndEvent), rest)
        node = [_keys_of(each, rest, anchors) for each in inside]
    if isinstance(event, yaml.MappingStartEvent):
        own = dict(zip(map(str, node[::2]), node[1::2], strict=True))
        merged = own.pop("<<", [])
        maps = (each for each in (merged if isinstance(merged, list) else [merged]) if isinstance(each, dict))
        node = dict(ChainMap(own, *maps))
    anchors[event.anchor] = node
    return node


def _settings_in(values: Mapping[Any, Any], above: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """Helm merges maps, and replaces anything else."""
    for key, value in values.items():
        path = (*above, key)
        yield from _settings_in(value, path) if isinstance(value, dict) else [(path, value)]


def values_from(texts: Sequence[tuple[str, str]], settings: Sequence[str], secret: Sequence[str] = ()) -> Values:
    """Each text comes after what to call it in an error. `secret` are values that don't have to look it."""
    files, private = {}, {value for setting in settings for value in _values_in_setting(setting)}
    for index, (path, text) in enumerate(texts):
        events = yaml_events(text, path)
        if not all(_is_map_or_empty(root) for start, root in itertools.pairwise(events) if _starts_document(start)):
            raise FileError(path, "it is not a YAML map of values")
        files[f"kubectl-op-values-{index}.yaml"] = text.encode()
        private.update(_values_in_file(events))
    flags = [word for name in files for word in ("--values", name)]
    for setting in settings:
        for assignment in [setting] if setting.partition("=")[2] in secret else re.split(_NEXT_ASSIGNMENT, setting):
            flags += _flags_for(assignment, secret, files)
    return Values(files, flags, sorted(private, key=len, reverse=True))


def _flags_for(assignment: str, secret: Sequence[str], files: dict[str, bytes]) -> Iterator[str]:
    """It adds to the `files`."""
    path, _, value = assignment.partition("=")
    nested: object = value
    for name in reversed(re.split(_NEXT_KEY, re.sub(r"\[\d+\]", "", path))):
        nested = {name: nested}
    is_private = masked_object(nested) != nested or masked(assignment) != assignment or value in secret
    if not is_private or value.lower() in _SWITCHES:
        yield f"--set={assignment}"
        return
    is_list = value.startswith("{") and value.endswith("}")
    for index, item in enumerate(re.split(r"(?<!\\),", value[1:-1]) if is_list else [value]):
        files[name := f"kubectl-op-value-{len(files)}"] = re.sub(r"\\(.)", r"\1", item).encode()
        yield f"--set-file={path}{f'[{index}]' if is_list else ''}={name}"


def _starts_document(event: yaml.Event) -> bool:
    return isinstance(event, yaml.DocumentStartEvent)


def _is_map_or_empty(root: yaml.Event) -> bool:
    if isinstance(root, yaml.ScalarEvent):
        return plain_scalar(root.value) is None
    return isinstance(root, yaml.MappingStartEvent)


def _values_in_file(events: Sequence[yaml.Event]) -> Iterator[str]:
    """An unquoted password that begins with * is an alias."""
    expects_key: list[Iterator[bool]] = [itertools.repeat(False)]
    for event in events:
        if isinstance(event, yaml.NodeEvent) and not next(expects_key[-1]):
            if isinstance(event, yaml.ScalarEvent):
                yield event.value
            elif isinstance(event, yaml.AliasEvent):
                yield str(event.anchor)
        if isinstance(event, yaml.MappingStartEvent):
            expects_key.append(itertools.cycle([True, False]))
        elif isinstance(event, yaml.SequenceStartEvent):
            expects_key.append(itertools.repeat(False))
        elif isinstance(event, yaml.CollectionEndEvent):
            expects_key.pop()


def _values_in_setting(setting: str) -> Iterator[str]:
    """Helm takes what follows a comma in a password for the next key, and splits that at its dots."""
    for part in re.split(r"(?<!\\),", setting.partition("=")[2]):
        key, equals, value = part.strip("{}").partition("=")
        yield from [value, part] if equals else [key, key.replace("\\", ""), *key.split(".")]
