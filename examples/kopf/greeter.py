import kopf

GREETINGS = ("kopf.example.com", "v1", "greetings")


# Without `resume`, a reload would leave the resources that exist as the old code made them.
@kopf.on.resume(*GREETINGS)
@kopf.on.create(*GREETINGS)
@kopf.on.update(*GREETINGS)
def greet(spec, patch, **_):
    patch.status["message"] = f"Hello, {spec['name']}"
