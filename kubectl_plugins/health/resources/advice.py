"""What to do about an error that an operator reports of a resource. It goes by where the error points."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.health.operators.admission import refusal_in
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand

_PANIC = re.compile(r"(?i)\bpanic\b|nil pointer|NullPointerException|index out of range")
_POINTS_AT_THE_SPEC = re.compile(
    r"(?i)\bspec[.\[ ]|(invalid|unsupported|required|duplicate) value|validation (failed|error)"
)
_SHORTEST_SETTING = 8  # shorter values would match ordinary words


def advice_on(origin: Origin, resource: Obj, error: str, workloads: Sequence[Obj] = ()) -> tuple[str, ShellCommand]:
    """`workloads` are its operator's."""
    if refusal := refusal_in(origin, resource.namespace, error):
        return f"{refusal.advice}:", refusal.fix
    for workload in workloads:
        if setting := _setting_in(error, workload):
            where = f"{workload.kind} {workload.name} in {workload.namespace}"
            return f"That points at the operator's own setting {setting}. Correct it in {where}.", NO_COMMAND
    if _PANIC.search(error):
        return (
            "That is a bug of the operator. Undoing the resource's last edit may avoid it. Tell its author.",
            NO_COMMAND,
        )
    if _POINTS_AT_THE_SPEC.search(error):
        return "Correct the resource.", NO_COMMAND
    return (
        "Remove the cause that it names, which may be in the resource, around it, or in the operator's settings.",
        NO_COMMAND,
    )


def _setting_in(error: str, workload: Obj) -> str:
    """A flag or variable that the error names, or whose value it quotes."""
    for container in workload.parts("spec.template.spec.containers"):
        flags = [word.partition("=")[::2] for word in container.texts("args") if word.startswith("--")]
        variables = [(variable.text("name"), variable.text("value")) for variable in container.parts("env")]
        for name, value in (*flags, *variables):
            is_telling = len(value) >= _SHORTEST_SETTING and not re.fullmatch("[a-z-]+", value)
            if (name and re.search(rf"(?<![\w-]){re.escape(name)}\b", error)) or (is_telling and value in error):
                return name
    return ""
