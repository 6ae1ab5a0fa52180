"""When a start counts as one: the process is up, its webhooks answer, and it has not died straight away."""

from __future__ import annotations

import time

from kubectl_plugins.dev.reload.operator import Operator
from kubectl_plugins.dev.settings import Narrator

POLL_SECONDS = 0.05
_SECONDS_TO_SURVIVE = 0.5
_SECONDS_TO_COME_UP = 30.0


class Start:
    def __init__(self, operator: Operator, say: Narrator, since: float) -> None:
        self._operator, self._say, self._since = operator, say, since
        self._complain_at = time.monotonic() + _SECONDS_TO_COME_UP
        self._up_at: float | None = None

    def took(self) -> float | None:
        """The seconds that it took, once it has succeeded."""
        now = time.monotonic()
        if self._up_at is not None and now - self._up_at < _SECONDS_TO_SURVIVE:
            return None
        if not (awaited := self._operator.awaits()) and self._operator.is_running:
            self._up_at, is_confirmed = self._up_at or now, self._up_at is not None
            return self._up_at - self._since if is_confirmed else None
        self._up_at = None
        if awaited and now > self._complain_at:
            self._complain_at = float("inf")
            self._say.warning(f"the operator has not started after {_SECONDS_TO_COME_UP:.0f}s: {awaited}")
        return None
