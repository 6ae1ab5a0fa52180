"""Why the API server turned a request down. Its status codes don't tell, so its words are read, here and only here."""

from __future__ import annotations

import re
from enum import Enum
from typing import NamedTuple


class Reason(Enum):
    """Of several that a message fits, the first here counts: a webhook's own words can be anything."""

    POLICY_DENIED = r"ValidatingAdmissionPolicy '(?P<by>[^']+)'"
    WEBHOOK_DENIED = r'admission webhook "(?P<by>[^"]+)" denied'
    WEBHOOK_FAILED = r'failed calling webhook "(?P<by>[^"]+)"'
    CONVERSION_FAILED = r"conversion webhook "
    QUOTA_EXCEEDED = r"(?:exceeded|failed) quota: (?P<by>[a-z0-9.-]+)"
    POD_SECURITY = r"violates PodSecurity"
    NOT_AUTHORIZED = r'User ".*" cannot \w+ (?:resource|path)'
    SERVICE_UNREACHABLE = r"trying to reach service|no endpoints|no service port"
    VERSION_TOO_NEW = r"(?i)too large resource version"
    DROPS_STORED_VERSION = r"status\.storedVersions"
    INVALID_METADATA = r"is invalid: \[?metadata\.(?:name|namespace|labels|annotations): "
    FIELDS_CLASH = r"may not specify more than|may not be (?:specified|used) when|Duplicate value|must be unique"
    FIELD_UNKNOWN = r"(?P<by>[\w.]+: field not declared in schema)"
    FIELD_REQUIRED = r"(?P<by>[\w.]+): Required"
    OTHER = r""


class Failure(NamedTuple):
    reason: Reason
    by: str  # the webhook, policy or quota that refused, or the field that is required
    lacks_an_object: bool  # the request refers to something that doesn't exist

    @property
    def is_of_a_webhook(self) -> bool:
        return self.reason in (Reason.WEBHOOK_DENIED, Reason.WEBHOOK_FAILED, Reason.CONVERSION_FAILED)


def classify(message: str) -> Failure:
    """`message` is the server's, from an answer or as a controller has quoted it."""
    reason, match = next((reason, match) for reason in Reason if (match := re.search(reason.value, message)))
    return Failure(reason, match.groupdict().get("by") or "", "not found" in message)
