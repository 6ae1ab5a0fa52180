"""Takes the place of the kopf example's handlers, with three bugs."""

import kopf
import kubernetes

GREETINGS = ("kopf.example.com", "v1", "greetings")


@kopf.on.create(*GREETINGS)
def greet(spec, name, namespace, **_):
    mark = spec["style"]["mark"] if "style" in spec else ""
    card = {"metadata": {"name": name}, "data": {"message": f"Hello, {spec['name']}{mark}"}}
    if not spec.get("archive"):
        kopf.adopt(card)
    kubernetes.client.CoreV1Api().create_namespaced_config_map(namespace, card)
