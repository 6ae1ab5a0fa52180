"""The cluster's time. A laptop's own can be off by more than a crash loop lasts."""

from __future__ import annotations

import time
from email.utils import mktime_tz, parsedate_tz


class ServerClock:
    def __init__(self) -> None:
        self._ahead_of_monotonic: float | None = None

    def observe(self, date_header: str) -> None:
        """A Date is cut to the second and arrives late, so the latest that any has shown is the closest."""
        if parsed := parsedate_tz(date_header):
            ahead = mktime_tz(parsed) - time.monotonic()
            self._ahead_of_monotonic = max(ahead, self._ahead_of_monotonic or ahead)

    def now(self) -> float:
        """Before the first answer there is nothing to judge, and the local time will do."""
        return time.time() if self._ahead_of_monotonic is None else time.monotonic() + self._ahead_of_monotonic
