"""A resource to try a CRD's webhooks with, in a dry run."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

from kubectl_plugins.cluster.objects import Obj, contains

_NAME = "kubectl-op-probe"
_DEEPEST = 12


def sample_of(crd: Obj, version: str, namespace: str, examples: Sequence[Obj]) -> Obj:
    """The author's own example if there is one. Only a valid resource gets as far as a validating webhook."""
    identity = {"apiVersion": f"{crd.text('spec.group')}/{version}", "kind": crd.text("spec.names.kind")}
    schema = next((entry for entry in crd.parts("spec.versions") if entry.get("name") == version), Obj())
    example = next((candidate for candidate in examples if contains(candidate, identity)), None)
    body = example or least_value({"type": "object"} | schema.part("schema.openAPIV3Schema"), _DEEPEST, ("spec",))
    metadata = {"name": (example and example.name) or _NAME} | ({"namespace": namespace} if namespace else {})
    return Obj({**(body if isinstance(body, dict) else {}), **identity, "metadata": metadata})


def least_value(definition: dict[str, Any], depth: int = _DEEPEST, also: tuple[str, ...] = ()) -> Any:
    schema = Obj(definition)
    if "default" in schema:
        return schema["default"]
    if isinstance(choices := schema.get("enum"), list) and choices:
        return choices[0]
    if (type_ := schema.text("type")) == "object" and depth:
        properties = schema.part("properties")
        names = [*schema.texts("required"), *(name for name in also if name in properties)]
        definitions = {name: value for name, value in properties.items() if isinstance(value, dict)}
        return {name: least_value(definitions.get(name, {}), depth - 1) for name in names}
    if type_ == "array" and depth:
        return [least_value(schema.part("items"), depth - 1)] if schema.number("minItems") > 0 else []
    return {"string": "example", "boolean": False, "": {}}.get(type_, schema.number("minimum", 1))


def examples_in(annotations: Mapping[str, str]) -> list[Obj] | None:
    """The sample resources that a bundle's author gives. None if they are not valid JSON."""
    try:
        examples = json.loads(annotations.get("alm-examples") or "[]")
    except (ValueError, RecursionError):
        return None
    if not isinstance(examples, list):
        return []
    return [Obj(example) for example in examples if isinstance(example, dict)]
