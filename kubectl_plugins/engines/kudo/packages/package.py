"""A package's files as the Operator and OperatorVersion that KUDO's own client makes of them."""

from __future__ import annotations

import posixpath
import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

from kubectl_plugins.cluster.names import is_object_name
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.kudo.api import API_VERSION, version_name
from kubectl_plugins.engines.kudo.packages.fields import Fields
from kubectl_plugins.engines.kudo.packages.values import STRUCTURED, as_kudo_keeps, plain_text, yaml_text
from kubectl_plugins.support.files import FileError, decode
from kubectl_plugins.support.trees import Tree

_TASK_KINDS = ("Apply", "Delete", "Toggle", "Pipe", "KudoOperator", "Dummy")
_TASK_NEEDS = {"Toggle": ("parameter",), "Pipe": ("pod", "pipe"), "KudoOperator": ("package",)}


@dataclass(frozen=True)
class KudoPackage:
    """The specs of an Operator and of its OperatorVersion."""

    operator: Obj
    spec: Obj
    source: str
    stored_as: str = ""  # older clients left the application's version out of the name

    @property
    def name(self) -> str:
        return self.spec.text("operator.name")

    @property
    def version(self) -> str:
        return self.spec.text("version")

    @property
    def app_version(self) -> str:
        return self.spec.text("appVersion")

    @property
    def full_name(self) -> str:
        return self.stored_as or version_name(self.name, self.app_version, self.version)


def load_package(tree: Tree) -> KudoPackage:
    operator, parameters = _read(tree, "operator.yaml"), _read(tree, "params.yaml")
    templates = _templates(tree)
    plans = operator.part("plans")
    spec = {
        "operator": {"name": operator.text("name", required=True), "kind": "Operator"},
        "version": operator.text("operatorVersion", required=True),
        "appVersion": operator.text("appVersion"),
        "templates": templates,
        "tasks": [_task(task, templates) for task in _uniquely_named(operator, "tasks")],
        "parameters": [_parameter(parameter) for parameter in _uniquely_named(parameters, "parameters")],
        "plans": {name: _plan(plans.part(name)) for name in plans.names()},
    }
    about = {
        **operator.some("description", "kudoVersion", "kubernetesVersion", "url", "namespaceManifest"),
        "maintainers": [maintainer.some("name", "email") for maintainer in operator.parts("maintainers")],
    }
    package = KudoPackage(_filled(about), _filled(spec), tree.label())
    if "deploy" not in plans.names():
        raise operator.fault("plans", "has no plan named deploy", "Add one: it is the plan that installs.")
    if not (is_object_name(package.name) and is_object_name(package.full_name) and len(package.name) <= 63):
        fix = "Keep its name and versions to lower-case letters, digits, dashes and dots, and the name to 63 of them."
        raise FileError(operator.source, f'"{package.full_name}" cannot be the name of an OperatorVersion', fix=fix)
    return package


def _read(tree: Tree, name: str) -> Fields:
    if (data := tree.read(name)) is None:
        raise FileError(
            tree.label(), f"it has no {name}", fix="A package has operator.yaml and params.yaml at its top."
        )
    fields = Fields.parse(data, tree.label(name))
    if fields.text("apiVersion") not in ("", API_VERSION):
        raise fields.fault("apiVersion", f"must be {API_VERSION}")
    return fields


def _templates(tree: Tree) -> dict[str, str]:
    return {
        path.rpartition("templates/")[2]: decode(tree.read(path) or b"", tree.label(path))
        for path in tree.files_under("templates")
        # Not the binary files that macOS and editors leave beside a template.
        if ".yaml" in (name := posixpath.basename(path)) and not re.match(r"\._|\..*\.sw.$", name)
    }


def _uniquely_named(file: Fields, key: str) -> list[Fields]:
    entries = file.parts(key)
    for name, count in Counter(entry.text("name", required=True) for entry in entries).items():
        if count > 1:
            raise file.fault(key, f'has {count} entries named "{name}"', "Keep one of them.")
    return entries


def _task(task: Fields, templates: dict[str, str]) -> dict[str, Any]:
    kind, given = task.text("kind", required=True), task.part("spec")
    if kind not in _TASK_KINDS:
        raise task.fault("kind", f'is "{kind}", which is none of {", ".join(_TASK_KINDS)}')
    spec = _filled(
        {
            "resources": given.texts("resources"),
            **{key: given.flag(key) for key in ("wantErr", "fatal", "done")},
            "pipe": [
                {key: pipe.text(key) for key in ("file", "envFile", "kind", "key")} for pipe in given.parts("pipe")
            ],
            **given.some("pod", "parameter", "package", "instanceName", "appVersion", "operatorVersion"),
            **given.some("parameterFile"),
        }
    )
    for key in _TASK_NEEDS.get(kind, ()):
        if key not in spec:
            raise given.fault(key, f"is missing, and a {kind} task needs it")
    key = {"Pipe": "pod", "KudoOperator": "parameterFile", "Dummy": ""}.get(kind, "resources")
    for name in spec.texts(key) or filter(None, [spec.text(key)]):
        if name not in templates:
            raise given.fault(key, f"names {name}, which is not a .yaml file under templates/")
    return {"name": task.text("name"), "kind": kind, "spec": dict(spec)}


def _plan(plan: Fields) -> dict[str, Any]:
    phases = [
        {
            "name": phase.text("name"),
            "strategy": phase.text("strategy"),
            "steps": [{"name": step.text("name"), "tasks": step.texts("tasks")} for step in phase.parts("steps")],
        }
        for phase in plan.parts("phases")
    ]
    return {"strategy": plan.text("strategy"), "phases": phases}


def _parameter(parameter: Fields) -> dict[str, Any]:
    value_type = parameter.text("type")
    as_text = yaml_text if value_type in STRUCTURED else plain_text
    definition: dict[str, Any] = {
        **parameter.some("name", "displayName", "description", "trigger"),
        "required": parameter.flag("required", default=True),
        "immutable": parameter.flag("immutable"),
    }
    if value_type:
        definition["value-type"] = value_type
    if parameter.get("default") is not None or value_type in STRUCTURED:
        definition["default"] = as_text(parameter.get("default"))
    if choices := parameter.items("enum"):
        if None in choices:
            raise parameter.fault("enum", "has an empty entry")
        definition["enum"] = [as_text(choice) for choice in choices]
    return definition


def _filled(fields: dict[str, Any]) -> Obj:
    return Obj({key: value for key, value in fields.items() if value})


def differences(ours: Obj, stored: Obj) -> list[str]:
    """The parts in which two OperatorVersion specs would act differently, whichever client wrote them."""
    left, right = _behaviour(ours), _behaviour(stored)
    return [part for part in left | right if left.get(part) != right.get(part)]


def _behaviour(spec: Obj) -> dict[str, Any]:
    parts = {f"template {name}": decode(text.encode(), name) for name, text in spec.table("templates").items()}
    return {
        **parts,
        **{f"task {task.text('name')}": _without_blanks(task) for task in spec.parts("tasks")},
        **{f"plan {name}": _without_blanks(plan) for name, plan in spec.part("plans").items()},
        **{
            f"parameter {parameter.text('name')}": _parameter_behaviour(parameter)
            for parameter in spec.parts("parameters")
        },
    }


def _parameter_behaviour(parameter: Obj) -> list[Any]:
    value_type = parameter.text("value-type")
    default = [parameter.text("default")] if "default" in parameter else []
    return [
        value_type,
        [parameter.get(key) or None for key in ("required", "immutable", "trigger")],
        [as_kudo_keeps(text, value_type) for text in default],
        [as_kudo_keeps(text, value_type) for text in parameter.texts("enum")],
    ]


def _without_blanks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_blanks(item) for key, item in value.items() if item}
    return [_without_blanks(item) for item in value] if isinstance(value, list) else value
