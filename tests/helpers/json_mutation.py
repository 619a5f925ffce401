"""Seeded damage to JSON documents."""

import copy

ODD_VALUES = [
    None,
    True,
    -1,
    0,
    3,
    10**30,
    1.5,
    float("nan"),
    "",
    "(",
    "x",
    "\ud800",
    [],
    [[]],
    [-2],
    {},
    {"#": 1},
]


def mutated(document, random):
    """A copy with one member dropped, repeated, swapped with another or given an odd value."""
    document = copy.deepcopy(document)
    places, waiting = [], [document]
    while waiting:
        holder = waiting.pop()
        for key in holder if isinstance(holder, dict) else range(len(holder)):
            places.append((holder, key))
            if isinstance(holder[key], dict | list):
                waiting.append(holder[key])
    (holder, key), (other, other_key), action = random.choice(places), random.choice(places), random.random()
    if action < 0.2:
        del holder[key]
    elif action < 0.3 and isinstance(holder, list):
        holder.append(holder[key])
    elif action < 0.5:
        holder[key] = copy.deepcopy(other[other_key])
    else:
        holder[key] = random.choice(ODD_VALUES)
    return document
