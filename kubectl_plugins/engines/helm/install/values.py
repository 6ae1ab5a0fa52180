"""The values that were asked for. Helm reads them, so we take whatever it takes."""

from __future__ import annotations

import itertools
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import yaml

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.support.files import FileError, read_text, yaml_events
from kubectl_plugins.support.go_scalars import plain_scalar


class Values(NamedTuple):
    """In the order in which they override each other."""

    files: Mapping[str, bytes]  # as UTF-8, however they were saved, under names for helm's private folder
    settings: Sequence[str]  # each as --set takes it
    private: list[str]  # what an error of helm's might quote from them, the longest first

    @property
    def flags(self) -> list[str]:
        files = (word for name in self.files for word in ("--values", name))
        return [*files, *(f"--set={setting}" for setting in self.settings)]

    def on_top_of(self, release: Obj) -> Values:
        """For a command that doesn't reuse a release's values by itself."""
        stored = {"kubectl-op-stored.json": json.dumps(release.part("config")).encode()}
        return self._replace(files={**stored, **self.files})


def read_values(paths: Sequence[str | os.PathLike[str]], settings: Sequence[str]) -> Values:
    return values_from([(os.fspath(path), read_text(os.fspath(path))) for path in paths], settings)


def values_from(texts: Sequence[tuple[str, str]], settings: Sequence[str]) -> Values:
    """Each text comes after what to call it in an error."""
    files, private = {}, {value for setting in settings for value in _values_in_setting(setting)}
    for index, (path, text) in enumerate(texts):
        events = yaml_events(text, path)
        if not all(_is_map_or_empty(root) for start, root in itertools.pairwise(events) if _starts_document(start)):
            raise FileError(path, "it is not a YAML map of values")
        files[f"kubectl-op-values-{index}.yaml"] = text.encode()
        private.update(_values_in_file(events))
    return Values(files, settings, sorted(private, key=len, reverse=True))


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
