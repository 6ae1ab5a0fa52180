"""What an install would change in an Instance. Only KUDO can render a template. Pure."""

from __future__ import annotations

import re

from kubectl_plugins.cluster.kinds import CRD
from kubectl_plugins.cluster.objects import Obj
from kubectl_plugins.cluster.snapshot import Snapshot
from kubectl_plugins.engines.kudo.api import NAME, version_of
from kubectl_plugins.engines.kudo.install.checks import Intent, instance_name
from kubectl_plugins.engines.kudo.install.options import KudoOptions
from kubectl_plugins.engines.kudo.reactions import plain_objects
from kubectl_plugins.model.codes import CANNOT_PREVIEW, NOT_EVALUATED, NOTHING_PENDING
from kubectl_plugins.model.diff import Diff, Difference
from kubectl_plugins.model.wording import listed
from kubectl_plugins.upgrades.crds import preview_crd
from kubectl_plugins.upgrades.objects import preview_objects
from kubectl_plugins.upgrades.preview import Preview, compare

_OF_CONSEQUENCE = re.compile(r"""kind["']?:\s*["']?(CustomResourceDefinition|(Cluster)?Role)""")


def diff_instance(snapshot: Snapshot, options: KudoOptions, intent: Intent) -> Diff:
    preview = Preview(snapshot, instance_name(options, intent.package.name), options.namespace, NAME)
    stored = version_of(snapshot, intent.instance).first.part("spec") if intent.instance else Obj()
    old, new = stored.table("templates"), intent.package.spec.table("templates")
    present = intent.instance.table("spec.parameters")
    wanted = {name: value for name, value in {**present, **intent.changes}.items() if value is not None}
    # A parameter may be a password.
    preview.differences += compare(
        "parameter", _defaults(stored) | present, _defaults(intent.package.spec) | wanted, secretly=True
    )
    if intent.plan:
        preview.differences.append(Difference("plan", "added", intent.plan, "it will run"))
    preview.differences += compare("template", old, new, secretly=True)

    before, after = list(plain_objects(old)), list(plain_objects(new))
    preview_objects(preview, before, after)
    for manifest in after:
        if manifest.kind == CRD.name and manifest not in before:
            preview_crd(preview, manifest, owner="", is_validated=False)
    affected = [
        name
        for name, text in new.items()
        if "{{" in text and (text != old.get(name) or any(parameter in text for parameter in intent.changes))
    ]
    if unknown := [name for name in affected if _OF_CONSEQUENCE.search(new[name])]:
        message = f"only KUDO can render {listed(unknown)}, so the CRDs and permissions there were not compared"
        preview.found(CANNOT_PREVIEW.at(preview.subject, message))
    elif affected:
        preview.found(NOT_EVALUATED.at(preview.subject, f"only KUDO can render {listed(affected)}"))
    if not (is_pending := bool(preview.differences or intent.upgrading)):
        preview.found(NOTHING_PENDING.at(preview.subject, "the Instance is as asked already"))
    return preview.diff(stored.text("version"), intent.package.version, is_pending=is_pending)


def _defaults(spec: Obj) -> dict[str, str]:
    return {
        parameter.text("name"): str(parameter["default"])
        for parameter in spec.parts("parameters")
        if "default" in parameter
    }
