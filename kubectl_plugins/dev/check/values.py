"""Values that a schema allows. Pure."""

from __future__ import annotations

import contextlib
import re
from typing import Any

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.health.operators.samples import least_value

_DEEPEST = 6
_MOST_CHOICES = 3
# By a field's name, since few schemas say what their strings mean.
_TEXTS = {
    "pullPolicy$": ["Always", "Never"],
    "image$": ["example.com/example:2.0.0"],
    "version$|^tag$": ["2.0.0"],
    "memory|storage$|size(limit)?$": ["2Gi", "3Gi"],
    "cpu": ["200m", "300m"],
    "interval|timeout|period|duration|retention|delay": ["45s", "2m"],
    "schedule$": ["0 3 1 1 *"],
    "(path|dir|directory)$": ["/example"],
    "(url|endpoint)$": ["https://example.invalid"],
    "(host|hostname|domain)$": ["example.invalid"],
    "(^|service)type$": ["NodePort", "ClusterIP"],
    "^protocol$": ["TCP"],
    "accessModes?$": ["ReadWriteOnce"],
}
_BY_FORMAT = {"date-time": "2030-01-01T00:00:00Z", "date": "2030-01-01", "byte": "ZXhhbXBsZQ==", "duration": "45s"}
_ANY_TEXTS = ["example", "other", "2", "2Gi", "45s", "2.0.0", "v2.0.0", "/example", "https://example.invalid", "50%"]
_OF_KUBERNETES: dict[str, Any] = {
    "limits": {"memory": "4Gi"},
    "requests": {"memory": "64Mi"},
    "resources": {"limits": {"memory": "4Gi"}},
    "tolerations": [{"key": "example", "operator": "Exists"}],
    "env": [{"name": "EXAMPLE", "value": "example"}],
    "volumes": [{"name": "example", "emptyDir": {}}],
    "securityContext": {"runAsUser": 1234},
    "podSecurityContext": {"runAsUser": 1234},
    "affinity": {
        "podAntiAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": 1, "podAffinityTerm": {"topologyKey": "kubernetes.io/hostname"}}
            ]
        }
    },
}


def schema_for(declared: Obj, value: Any) -> Obj:
    """Where a CRD keeps unknown fields, as those of Helm and Ansible operators do, the sample shows what they are."""
    if declared.get("x-kubernetes-int-or-string") or value is None:
        return declared
    types = ((bool, "boolean"), (int, "integer"), (float, "number"), (str, "string"), (list, "array"), (dict, "object"))
    schema = Obj({"type": next((name for type_, name in types if isinstance(value, type_)), ""), **declared})
    if isinstance(value, dict) and not isinstance(declared.get("additionalProperties"), dict):
        schema["properties"] = {name: {} for name in value} | declared.part("properties")
    return schema


def smallest(schema: Obj) -> Any:
    """None where nothing is smaller than any other value."""
    if schema.get("enum"):
        return None
    type_ = schema.text("type")
    if type_ in ("integer", "number"):
        return schema.number("minimum") + bool(schema.get("exclusiveMinimum"))
    if type_ == "string":
        return "" if _fits(schema, "") else None
    return (
        least_value({key: value for key, value in schema.items() if key != "default"})
        if type_ in ("object", "array")
        else None
    )


def others(name: str, schema: Obj, current: Any) -> list[Any]:
    """What a user might set it to. Of an enum it gives several, since each tends to be code of its own."""
    current = schema.get("default") if current is None else current
    choices = schema.get("enum") or _candidates(name, schema, current, _DEEPEST)
    different = [choice for choice in choices if choice != current]
    if schema.text("type") == "boolean" and current is None:
        return [True, False]  # the operator's own default may be either
    return different[: _MOST_CHOICES if schema.get("enum") else 1]


def _typical(name: str, schema: Obj, depth: int) -> Any:
    return next(iter(schema.get("enum") or _candidates(name, schema, None, depth)), "example")


def _candidates(name: str, schema: Obj, current: Any, depth: int) -> list[Any]:
    type_, properties = schema.text("type"), schema.part("properties")
    if current is None and _is_like(schema, known := _OF_KUBERNETES.get(name)):
        return [known]
    if schema.get("x-kubernetes-int-or-string"):
        return [*_texts(name, schema, by_name_only=True), 2, 1]
    if type_ == "boolean":
        return [True, False]
    if type_ in ("integer", "number"):
        start = current + 1 if isinstance(current, int | float) else 8081 if name.lower().endswith("port") else 2
        return [
            min(max(number, schema.get("minimum", number)), schema.get("maximum", number))
            for number in (start, start - 2)
        ]
    if type_ == "string":
        return _texts(name, schema)
    if not depth or (current and type_ == "array" and isinstance(current[0], dict)):
        return []
    if type_ == "array":
        return [[*(current or []), _typical(name, schema.part("items"), depth - 1)]]
    if values := schema.part("additionalProperties"):
        return [
            {**(current or {}), "other" if "example" in (current or {}) else "example": _typical("", values, depth - 1)}
        ]
    if current or type_ != "object":
        return []  # its fields are changed one by one
    wanted = [*schema.texts("required"), *(key for key in ("name", "image", "enabled") if key in properties)]
    return [{key: _typical(key, Obj(properties.get(key) or {}), depth - 1) for key in wanted}]


def _is_like(schema: Obj, value: object) -> bool:
    if isinstance(value, dict):
        return schema.text("type") == "object" and value.keys() <= (schema.part("properties") or value).keys()
    return isinstance(value, list) and schema.text("type") == "array"


def _texts(name: str, schema: Obj, *, by_name_only: bool = False) -> list[str]:
    if by_format := _BY_FORMAT.get(schema.text("format")):
        return [by_format]
    fitting = [text for pattern, texts in _TEXTS.items() if re.search(pattern, name, re.IGNORECASE) for text in texts]
    return [text for text in (*fitting, *(() if by_name_only else _ANY_TEXTS)) if _fits(schema, text)]


def _fits(schema: Obj, text: str) -> bool:
    if not schema.number("minLength") <= len(text) <= schema.number("maxLength", len(text)):
        return False
    with contextlib.suppress(re.error):  # the server will tell
        return bool(re.search(schema.text("pattern"), text))
    return True
