"""Webhook configurations, APIServices and conversion webhooks, and the Services that they call."""

from __future__ import annotations

from kubectl_plugins.cluster.kinds import API_SERVICE, MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS
from kubectl_plugins.cluster.objects import Obj

REGISTRATIONS = (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS, API_SERVICE)


def services_of(registration: Obj) -> list[Obj]:
    """Its references to Services. An empty one stands for a URL, or for the API server itself."""
    if registration.kind == API_SERVICE.name:
        return [registration.part("spec.service")]
    entries = registration.parts("webhooks") or filter(None, [registration.part("spec.conversion.webhook")])
    return [entry.part("clientConfig.service") for entry in entries]


def api_groups_of(webhook: Obj) -> set[str]:
    return {group for rule in webhook.parts("rules") for group in rule.texts("apiGroups")}
