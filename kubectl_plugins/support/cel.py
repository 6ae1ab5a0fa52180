"""Expressions in CEL, with a bound on the work of each."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import celpy
from celpy.adapter import json_to_cel
from celpy.celparser import CELParseError
from celpy.evaluation import CELEvalError, Evaluator

from kubectl_plugins.support.cel_extensions import FUNCTIONS, in_plain_cel

_SECONDS = 1.0  # of this thread's own work
_LONGEST_VALUE = 2**20


class CelError(Exception):
    def __init__(self, message: str, *, lacks_a_field: bool = False) -> None:
        super().__init__(message)
        self.lacks_a_field = lacks_a_field


class _TooCostly(BaseException):
    """The evaluator would turn any Exception into a value, and go on."""


class _Bounded(Evaluator):
    """CEL has no loop but its macros, and nothing grows but by addition."""

    deadline = 0.0

    def sub_evaluator(self, ast: Any) -> Evaluator:
        nested = _Bounded(ast, activation=self.activation)
        nested.deadline = self.deadline
        return nested

    def expr(self, tree: Any) -> Any:
        if time.thread_time() > self.deadline:
            raise _TooCostly
        value = super().expr(tree)
        if isinstance(value, str | bytes | list) and len(value) > _LONGEST_VALUE:
            raise _TooCostly
        return value


@lru_cache(maxsize=256)
def compiled(expression: str) -> celpy.Runner:
    environment = celpy.Environment()
    try:
        return environment.program(environment.compile(in_plain_cel(expression)), FUNCTIONS)
    except CELParseError as error:
        raise CelError(
            f"it is not valid CEL, at column {error.column}" if error.column else "it is not valid CEL"
        ) from None


def evaluate(expression: str, variables: Mapping[str, Any]) -> bool:
    program = compiled(expression)
    evaluator = _Bounded(program.ast, activation=program.new_activation())
    evaluator.deadline = time.thread_time() + _SECONDS
    try:
        used = {name: json_to_cel(value) for name, value in variables.items() if name in expression}
        value = evaluator.evaluate(used)
    except (_TooCostly, RecursionError):
        raise CelError("it takes too long") from None
    except (CELEvalError, ValueError, TypeError) as error:
        # The library's own words can quote the whole resource.
        absent = re.search(r"(?:no such member in mapping: |undeclared reference to )'([\w.-]*)'", str(error.args[:1]))
        why = (
            f"there is no field or function {absent[1]}" if absent else "its operands don't fit, or a field is missing"
        )
        raise CelError(why, lacks_a_field=True) from None
    if not isinstance(value, bool | celpy.celtypes.BoolType):
        raise CelError("it gives neither true nor false")
    return bool(value)
