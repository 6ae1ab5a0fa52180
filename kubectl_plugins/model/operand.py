"""An operator's custom resource, with its state."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from kubectl_plugins.model.report import WORST_FIRST, Ref, State
from kubectl_plugins.support.masking import mask_fields


@dataclass(frozen=True)
class Operand:
    object: Ref
    api_version: str
    state: State
    message: str
    is_watched: bool
    operator: str = ""

    def __post_init__(self) -> None:
        mask_fields(self, "message")

    def to_dict(self) -> dict[str, Any]:
        about = {
            "apiVersion": self.api_version,
            "state": str(self.state),
            "message": self.message,
            "watched": self.is_watched,
            "operator": self.operator,
        }
        return self.object.to_dict() | about

    @property
    def urgency(self) -> int:
        """To sort by. One that is on its way is no more urgent than one that we cannot judge."""
        return WORST_FIRST.index(State.UNKNOWN if self.state is State.PROGRESSING else self.state)
