"""Objects as a careless dump or a later API version might give them."""

import random

from kubectl_plugins.cluster.objects import Obj

_ODDITIES = (None, None, "", "unheard-of", 0, True, [], [None], {}, {"unknown": None})


def damaged(objects, seed):
    """The objects with some fields missing, null, of another type, or new. Each keeps its kind."""
    chance = random.Random(seed)
    rate = chance.choice((0.005, 0.02, 0.1))

    def damage(node):
        if chance.random() < rate:
            return chance.choice(_ODDITIES)
        if isinstance(node, list):
            return [damage(item) for item in node]
        if isinstance(node, dict):
            kept = {key: damage(value) for key, value in node.items() if chance.random() >= rate}
            return kept | ({"unknown": chance.choice(_ODDITIES)} if chance.random() < rate else {})
        return node

    return [
        Obj({key: damage(value) for key, value in item.items()}, kind=item["kind"], apiVersion=item["apiVersion"])
        for item in objects
    ]
