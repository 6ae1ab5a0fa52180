"""What a listing shows beneath its operators: the problems, by root cause, and a namespace's resources."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from kubectl_plugins.model.finding import Ref
from kubectl_plugins.model.operand import Operand
from kubectl_plugins.model.problems import Problem
from kubectl_plugins.model.wording import counted, listed, shortened
from kubectl_plugins.terminal.output import table
from kubectl_plugins.terminal.reports import mark
from kubectl_plugins.terminal.text import visible, visible_lines

_MOST_PROBLEMS, _MOST_HELD_UP = 6, 3
_LONGEST_REASON = 100


def problem_lines(problems: Sequence[Problem], *, wide: bool, context: str = "") -> list[str]:
    """Unless it is `wide`, it fits a screen."""
    if not problems:
        return []
    shown = problems if wide else problems[:_MOST_PROBLEMS]
    lines = [visible(f"{counted(len(problems), 'problem')}{context and f' in {context}'}:")]
    for cause, holds_up in shown:
        place = cause.object.namespace
        said = cause.evidence if cause.evidence in cause.message and len(cause.evidence.split()) > 2 else cause.message
        lines.append(f"{mark(cause.state, sys.stdout)} {visible(f'{_title(cause.object)}: {said}')}")
        if holds_up:
            names = listed((_title(ref, place) for ref in holds_up), len(holds_up) if wide else _MOST_HELD_UP)
            lines.append(visible(f"    holds up {names}"))
        if wide:
            lines += visible_lines(f"{cause.advice}\n{cause.fix}", "    ")
    if rest := len(problems) - len(shown):
        lines.append(f"And {rest} more, which -o wide shows.")
    return lines


def _title(ref: Ref, known_namespace: str = "") -> str:
    place = "" if ref.namespace in ("", known_namespace) else f"{ref.namespace}/"
    return f"{place}{ref.kind} {ref.name}"


def operand_lines(operands: Sequence[Operand], *, with_operators: bool, wide: bool, no_headers: bool) -> list[str]:
    headers = ["NAMESPACE", "KIND", "NAME", *(["OPERATOR"] if with_operators else []), "STATE", "REASON"]
    return table(
        headers,
        (operand_cells(operand, with_operator=with_operators, wide=wide) for operand in operands),
        no_headers=no_headers,
    )


def operand_cells(operand: Operand, *, with_operator: bool, wide: bool) -> list[object]:
    resource, reason = operand.object, operand.message if wide else shortened(operand.message, _LONGEST_REASON)
    operator = [operand.operator] if with_operator else []
    return [resource.namespace, resource.kind, resource.name, *operator, operand.state, reason]
