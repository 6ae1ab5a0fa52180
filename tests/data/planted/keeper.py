"""Takes the place of the kopf example's handlers. Its three bugs show only in a Greeting that has a `backup`."""

import kopf
import kubernetes

GREETINGS = ("kopf.example.com", "v1", "greetings")


def api():
    return kubernetes.client.CoreV1Api()


def read(name, namespace):
    return next(iter(api().list_namespaced_config_map(namespace, field_selector=f"metadata.name={name}").items), None)


def keep(owner, name, data, labels=None):
    namespace = owner["metadata"]["namespace"]
    child = {"metadata": {"name": name, "labels": labels or {}}, "data": data}
    kopf.append_owner_reference(child, owner)
    if read(name, namespace):
        api().patch_namespaced_config_map(name, namespace, {"metadata": {"labels": labels or {}}})
    else:
        api().create_namespaced_config_map(namespace, child)


@kopf.on.create(*GREETINGS, backoff=0.5)
@kopf.on.update(*GREETINGS, backoff=0.5)
def greet(body, spec, name, namespace, **_):
    if "backup" in spec:
        keep(body, f"{name}-backup", {"target": spec["backup"].get("target", "")}, spec["backup"].get("labels"))
    elif read(f"{name}-backup", namespace):
        api().delete_namespaced_config_map(f"{name}-backup", namespace)


@kopf.on.create("kopf.example.com", "v1", "cards", backoff=0.5)
def print_card(body, name, **_):
    keep(body, name, {})
