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
from kubectl_plugins.support.masking import masked, masked_object

_NEXT_ASSIGNMENT = r"(?<!\\),(?=[^,{}=]+=)(?![^{]*\})"


class Values(NamedTuple):
    """In the order in which they override each other."""

    files: Mapping[str, bytes]  # as UTF-8, however they were saved, under names for helm's private folder
    flags: Sequence[str]  # for helm. A credential is in one of the files, since anyone can see a command line
    private: list[str]  # what an error of helm's might quote from them, the longest first

    def on_top_of(self, release: Obj) -> Values:
        """For a command that doesn't reuse a release's values by itself."""
        name, stored = "kubectl-op-stored.json", json.dumps(release.part("config")).encode()
        return self._replace(files={name: stored, **self.files}, flags=["--values", name, *self.flags])


def read_values(paths: Sequence[str | os.PathLike[str]], settings: Sequence[str]) -> Values:
    return values_from([(os.fspath(path), read_text(os.fspath(path))) for path in paths], settings)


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
    for name in reversed(re.split(r"(?<!\\)\.", re.sub(r"\[\d+\]", "", path))):
        nested = {name: nested}
    if masked_object(nested) == nested and masked(assignment) == assignment and value not in secret:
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
