"""What to do about an error that an operator reports of a resource. It goes by where the error points."""

from __future__ import annotations

import re
from collections.abc import Sequence

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.origin import Origin
from kubectl_plugins.health.operators.admission import refusal_in
from kubectl_plugins.ownership.scope import setting_in
from kubectl_plugins.support.quoting import NO_COMMAND, ShellCommand

_PANIC = re.compile(r"(?i)\bpanic\b|nil pointer|NullPointerException|index out of range")
_FIELD = re.compile(r"\bspec(\.\w+|\[\w+\])+")


def advice_on(origin: Origin, resource: Obj, error: str, workloads: Sequence[Obj] = ()) -> tuple[str, ShellCommand]:
    """`workloads` are its operator's."""
    if refusal := refusal_in(origin, resource.namespace, error):
        return f"{refusal.advice}:", refusal.fix
    for workload in workloads:
        if setting := setting_in(error, workload.parts("spec.template.spec.containers")):
            where = f"{workload.kind} {workload.name} in {workload.namespace}"
            return f"That points at the operator's own setting {setting}. Correct it in {where}.", NO_COMMAND
    if _PANIC.search(error):
        return (
            "That is a bug of the operator. Undoing the resource's last edit may avoid it. Tell its author.",
            NO_COMMAND,
        )
    if field := _FIELD.search(error):
        edit = origin.kubectl("edit", resource.type, resource.name, namespace=resource.namespace)
        return f"Correct {field[0]}:", edit
    return "", NO_COMMAND
