"""The resources that the checks start from: the project's samples, its bundle's examples, or the smallest valid one."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from kubectl_plugins.cluster.crds import defined_kind, storage_version
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.dev.check.cases import Case, Procedure
from kubectl_plugins.dev.manifests import documents_in
from kubectl_plugins.dev.reload.samples import sample_files, samples_in
from kubectl_plugins.health.operators.samples import examples_in, sample_of
from kubectl_plugins.support.files import FileError, read_text

_BUNDLES = ("bundle/manifests/*.clusterserviceversion.yaml", "config/manifests/bases/*.clusterserviceversion.yaml")
_EXAMPLES = ("config/samples", "config/examples", "config/recipes", "example", "examples", "samples", "docs/examples")
_MOST_OF_A_KIND = 3


def seeds_of(
    root: Path,
    samples: Path,
    files: Sequence[Path],
    crds: Sequence[Obj],
    refusal_of: Callable[[Obj], str],
    on_skip: Callable[[str], object],
) -> list[Case]:
    """`files` take the place of all the project's own, and then only their kinds are checked."""
    groups = [list(map(_plain, samples_in(path))) for path in files] or list(_of_project(samples, on_skip))
    examples = [] if files else list(map(_plain, _examples(root)))
    seeds = []
    for crd in crds:
        own = [(sample, group) for group in groups for sample in group if is_of(crd, sample)]
        fallbacks: list[list[tuple[Obj, list[Obj]]]] = [
            [(example, examples) for example in examples if is_of(crd, example)],
            [] if files else [(_smallest(crd), [])],
        ]
        for candidates in (own, *fallbacks):
            if valid := _valid(candidates, refusal_of, on_skip, len(own) if files else _MOST_OF_A_KIND):
                seeds += [
                    Case(Procedure.CREATE, sample, _companions(sample, [group, *groups])) for sample, group in valid
                ]
                break
    return seeds


def examples_of(root: Path, kinds: Collection[str]) -> list[Obj]:
    """All that the project has of these kinds, valid or not, for their values."""
    found: list[Obj] = []
    for path in sorted(path for folder in _EXAMPLES for path in root.glob(f"{folder}/**/*.y*ml")):
        with contextlib.suppress(FileError):
            if any(f"kind: {kind}" in read_text(path) for kind in kinds):
                found += (example for example in documents_in(path) if example.kind in kinds)
    return [*found, *_examples(root)]


def is_of(crd: Obj, resource: Obj) -> bool:
    kind = defined_kind(crd)
    return (resource.text("apiVersion").partition("/")[0], resource.kind) == (kind.group, kind.name)


def _of_project(samples: Path, on_skip: Callable[[str], object]) -> Iterator[list[Obj]]:
    """Projects also keep settings and templates there."""
    for path in sample_files(samples):
        try:
            yield list(map(_plain, samples_in(path)))
        except FileError as error:
            on_skip(error.message)


def _examples(root: Path) -> Iterator[Obj]:
    for path in (path for pattern in _BUNDLES for path in sorted(root.glob(pattern))):
        for csv in documents_in(path):
            yield from (example for example in examples_in(csv.annotations) or () if example.name)


def _smallest(crd: Obj) -> Obj:
    return Obj(sample_of(crd, storage_version(crd), "", ()), metadata={"name": "example"})


def _plain(sample: Obj) -> Obj:
    """Each case has a namespace of its own."""
    metadata = {
        key: value for key, value in sample.part("metadata").items() if key in ("name", "labels", "annotations")
    }
    return Obj({key: value for key, value in sample.items() if key != "status"}, metadata=metadata)


def _valid(
    candidates: list[tuple[Obj, list[Obj]]],
    refusal_of: Callable[[Obj], str],
    on_skip: Callable[[str], object],
    most: int,
) -> list[tuple[Obj, list[Obj]]]:
    """Of many, the smallest and the largest, which between them show the most."""
    by_size = sorted(candidates, key=lambda candidate: len(json.dumps(candidate[0], default=str)))
    valid: list[tuple[Obj, list[Obj]]] = []
    for sample, group in [*by_size[:1], *reversed(by_size[1:])]:
        if len(valid) == most:
            break
        if refusal := refusal_of(sample):
            on_skip(f"the server refuses {sample.kind} {sample.name}: {refusal}")
        else:
            valid.append((sample, group))
    return valid


def _companions(sample: Obj, groups: Sequence[Sequence[Obj]]) -> tuple[Obj, ...]:
    """The other samples that it names, and those that they name. Its own file comes first."""
    found = {(sample.kind, sample.name): sample}
    pending = [sample]
    while pending:
        spec = json.dumps(pending.pop().get("spec"), default=str)
        for other in (other for group in groups for other in group if other.kind != sample.kind):
            if json.dumps(other.name) in spec and (other.kind, other.name) not in found:
                found[other.kind, other.name] = other
                pending.append(other)
    return tuple(found.values())[1:]
