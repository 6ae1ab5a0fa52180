"""A Subscription's `spec.config`: what a request makes of it, and whether a Deployment shows it yet."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from kubectl_plugins.cluster.objects import Obj, contains
from kubectl_plugins.cluster.quantities import quantity
from kubectl_plugins.model.wording import near_matches
from kubectl_plugins.support.errors import Error

_POD_LISTS = ("tolerations", "volumes")
_CONTAINER_LISTS = ("env", "envFrom", "volumeMounts")
_MAPS = ("resources", "nodeSelector", "affinity", "annotations", "selector")
# OLM sets these itself, over whatever the config says.
_RESERVED_VARIABLES = ("OPERATOR_CONDITION_NAME",)

Setting = tuple[str, Any]


def requested_config(present: Obj, config: Mapping[str, Any] | None, env: Mapping[str, str | None] | None) -> Obj:
    """`config` replaces the present one; then `env` merges into it."""
    result = Obj(present if config is None else _checked(config))
    if env:
        variables = {entry.text("name"): entry for entry in result.parts("env")}
        for name, value in env.items():
            if value is None:
                variables.pop(name, None)
            else:
                variables[name] = Obj(name=name, value=value)
        result["env"] = list(variables.values())
    return Obj({key: value for key, value in result.items() if value not in (None, [])})


def _checked(config: Mapping[str, Any]) -> Mapping[str, Any]:
    known = (*_CONTAINER_LISTS, *_POD_LISTS, *_MAPS)
    for key, value in config.items():
        if key not in known:
            guess = near_matches(str(key), known)
            fix = (
                f"Did you mean {guess[0]}?" if guess else f"Give only what goes under spec.config: {', '.join(known)}."
            )
            raise Error(f'the config has the unknown key "{key}"', fix=fix)
        if not isinstance(value, (dict if key in _MAPS else list) | None):
            raise Error(f"the config's {key} must be a {'map' if key in _MAPS else 'list'}")
    for entry in config.get("env") or ():
        if not (isinstance(entry, dict) and Obj(entry).text("name")):
            raise Error("each entry of the config's env needs a name", fix="Write it as: - {name: K, value: V}")
        if not isinstance(entry.get("value"), str | None):
            raise Error(f"the value of {entry['name']} in the config's env is not a string", fix="Put it in quotes.")
    return config


def is_same_config(left: Obj, right: Obj) -> bool:
    """OLM stores the Subscription again in its own spelling, which must not count as a change."""
    left, right = (Obj(config, resources=_amounts(config.part("resources"))) for config in (left, right))
    return left.get("affinity") == right.get("affinity") and contains(left, right) and contains(right, left)


def _amounts(resources: Obj) -> dict[str, object]:
    sides = ("limits", "requests")
    return {f"{side}.{name}": quantity(value) for side in sides for name, value in resources.part(side).items()}


def _settings(pod: Obj, container: Obj, annotations: Mapping[str, str]) -> Iterator[Setting]:
    """A config, or one container's view of a pod template, in pieces that can be looked for one by one."""
    for owner, keys in ((container, _CONTAINER_LISTS), (pod, _POD_LISTS)):
        for key in keys:
            for entry in owner.parts(key):
                if key == "env":  # with both keys spelt out, an empty value matches only an empty value
                    entry = Obj({"value": "", "valueFrom": None, **entry})
                if entry.get("name") not in _RESERVED_VARIABLES:
                    yield key, entry
    yield from (("resources", pair) for pair in _amounts(container.part("resources")).items())
    yield from (("nodeSelector", pair) for pair in pod.table("nodeSelector").items())
    yield from (("affinity", {key: value}) for key, value in pod.part("affinity").items() if value)
    yield from (("annotations", pair) for pair in annotations.items())


def _has(settings: list[Setting], setting: Setting) -> bool:
    return any(key == setting[0] and contains(value, setting[1]) for key, value in settings)


def settings_pending(config: Obj, dropped: Obj, csv: Obj, deployment: Obj) -> list[str]:
    """The keys of `config` that the Deployment doesn't show yet, and those of `dropped` that it still shows."""
    declared = next(
        (spec for spec in csv.parts("spec.install.spec.deployments") if spec.get("name") == deployment.name), Obj()
    )
    template, original = deployment.part("spec.template"), declared.part("spec.template")
    overriding = original.annotations | csv.annotations  # of annotations, the CSV's win

    def of_config(source: Obj) -> list[Setting]:
        annotations = {key: value for key, value in source.table("annotations").items() if key not in overriding}
        # Of two entries with one name, OLM keeps the last.
        named = {
            key: list({entry.text("name"): entry for entry in source.parts(key)}.values())
            for key in ("env", "volumeMounts")
        }
        return list(_settings(source, Obj(source, **named), annotations))

    wanted, unwanted, pending = of_config(config), of_config(dropped), set()
    if not (wanted or unwanted):
        return []
    live = {container.text("name"): container for container in template.parts("spec.containers")}
    for container in original.parts("spec.containers"):
        shown = list(_settings(template.part("spec"), live.get(container.text("name"), Obj()), template.annotations))
        expected = [*wanted, *_settings(original.part("spec"), container, {})]
        pending |= {setting[0] for setting in wanted if not _has(shown, setting)}
        pending |= {setting[0] for setting in unwanted if _has(shown, setting) and not _has(expected, setting)}
    return sorted(pending)
