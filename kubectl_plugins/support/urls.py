"""URLs that are fit to be shown."""

from __future__ import annotations

import re


def without_credentials(address: str) -> str:
    """A URL without its login, or the query in which a signed one carries its key. Anything else as it is."""
    return re.sub(r"\?.*", "", re.sub(r"://[^/]*@", "://", address)) if "://" in address else address
