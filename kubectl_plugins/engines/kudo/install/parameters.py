"""Checks an Instance's parameters, and works out which plan a write starts. Pure.

These are the webhook's rules, applied before anything is written, and a few that it lacks.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.engines.kudo import codes
from kubectl_plugins.engines.kudo.packages.values import expectation, is_same_value
from kubectl_plugins.model.codes import Refused
from kubectl_plugins.model.finding import Finding, Ref
from kubectl_plugins.model.wording import listed, near_matches


@dataclass(frozen=True)
class ParameterChange:
    """`spec` is that of the OperatorVersion to run. `old_spec` and `present` are empty for a new Instance.

    No message quotes a value, since it may be a password.
    """

    subject: Ref
    spec: Obj
    given: Mapping[str, str | None]
    old_spec: Obj
    present: Mapping[str, str]
    upgrading: bool = False

    @cached_property
    def changes(self) -> dict[str, str | None]:
        return {
            name: value
            for name, value in self.given.items()
            if not is_same_value(self.present.get(name), value, self._defined.get(name, Obj()).text("value-type"))
        }

    def check(self) -> None:
        if faults := [*self._unknown(), *self._missing(), *self._invalid(), *self._immutable()]:
            raise Refused(*faults)

    def plan_started(self) -> str:
        """The plan that the write starts on an existing Instance, if any."""
        triggered = self._triggered()
        if not self.upgrading:
            return triggered
        if triggered not in ("", "deploy"):
            message = f"KUDO cannot upgrade and run plan {triggered} for {listed(self.changes)} in one write"
            advice = "Upgrade first, then change the parameters."
            raise Refused(codes.PLAN_CONFLICT.at(self.subject, message, advice=advice))
        return self._first_plan_of("upgrade", "update")

    @cached_property
    def _defined(self) -> dict[str, Obj]:
        return _definitions(self.spec)

    @cached_property
    def _was_defined(self) -> dict[str, Obj]:
        return _definitions(self.old_spec)

    def _value(self, name: str) -> str | None:
        return self.given.get(name, self.present.get(name))

    def _unknown(self) -> Iterator[Finding]:
        spellings = {name.lower(): name for name in self._defined}
        for name, value in self.given.items():
            if name not in self._defined and (value is not None or name not in self.present):
                near = [spellings[match] for match in near_matches(name, spellings)]
                advice = f"Did you mean {listed(near)}?" if near else f"It has {listed(self._defined, 20) or 'none'}."
                message = f"{self.spec.text('operator.name')} {self.spec.text('version')} has no parameter {name}"
                yield codes.UNKNOWN_PARAMETER.at(self.subject, message, advice=advice)

    def _missing(self) -> Iterator[Finding]:
        needed = [name for name, definition in self._defined.items() if is_needed(definition) and not self._value(name)]
        if needed:
            message = f"a value is required for {listed(needed, 50)}"
            advice = f"Give it with -p {needed[0]}=VALUE, or in a file with -P."
            yield codes.MISSING_PARAMETER.at(self.subject, message, advice=advice)

    def _invalid(self) -> Iterator[Finding]:
        for name, definition in self._defined.items():
            if value := self._value(name):
                wanted = expectation(value, definition.text("value-type"))
                choices = definition.texts("enum")
                if choices and value not in choices:
                    wanted = f"one of {listed(choices, 20)}"
                if wanted:
                    advice = "" if name in self.given else f"Its present value isn't. Change it with -p {name}=VALUE."
                    yield codes.INVALID_PARAMETER.at(self.subject, f"parameter {name} must be {wanted}", advice=advice)

    def _immutable(self) -> Iterator[Finding]:
        for name, definition in self._defined.items() if self.old_spec else ():
            if not definition.get("immutable"):
                continue
            if self._was_defined.get(name, Obj()).get("immutable"):
                if name in self.changes:
                    message = f"parameter {name} is immutable, and Instance {self.subject.name} has another value"
                    advice = "Leave it out, or make another Instance with --instance."
                    yield codes.IMMUTABLE_PARAMETER.at(self.subject, message, advice=advice)
            elif self._value(name) is None:
                message = f"parameter {name} is immutable from version {self.spec.text('version')} on"
                advice = f"KUDO takes no default for it in an upgrade. Give it with -p {name}=VALUE."
                yield codes.MISSING_PARAMETER.at(self.subject, message, advice=advice)

    def _triggered(self) -> str:
        """Parameters that only one of the two versions has start no plan."""
        changed = [name for name in self.changes if name in self._defined and name in self._was_defined]
        triggers = {plan: name for name in changed if (plan := self._defined[name].text("trigger"))}
        for plan, name in triggers.items():
            if plan not in self.spec.part("plans"):
                message = f"parameter {name} triggers plan {plan}, which the package lacks"
                raise Refused(codes.PLAN_NOT_FOUND.at(self.subject, message, advice="Tell the package's authors."))
        if len(triggers) > 1:
            starts = listed(f"{name} starts {plan}" for plan, name in triggers.items())
            message = f"KUDO runs one plan at a time, but {starts}"
            raise Refused(codes.PLAN_CONFLICT.at(self.subject, message, advice="Change them one after the other."))
        return next(iter(triggers), self._first_plan_of("update") if changed else "")

    def _first_plan_of(self, *plans: str) -> str:
        return next((plan for plan in plans if plan in self.spec.part("plans")), "deploy")


def is_needed(definition: Obj) -> bool:
    """An empty default is a default."""
    return bool(definition.get("required")) and definition.get("default") is None


def _definitions(spec: Obj) -> dict[str, Obj]:
    return {definition.text("name"): definition for definition in spec.parts("parameters")}
