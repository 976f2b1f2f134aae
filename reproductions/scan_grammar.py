"""SCAN (Lake and Baroni 2018), generated from its grammar."""

from functools import cache
from itertools import product

VERBS, SIDES, TIMES = ("walk", "look", "run", "jump"), ("left", "right"), {"twice": 2, "thrice": 3}


def actions(command):
    """What a command means. One that is not in the grammar raises ValueError."""
    return " ".join(_actions(command.split(), top=True))


def _actions(words, top=False):
    match words:
        case _ if top and "and" in words:
            return _actions(words[: words.index("and")]) + _actions(words[words.index("and") + 1 :])
        case _ if top and "after" in words:
            return _actions(words[words.index("after") + 1 :]) + _actions(words[: words.index("after")])
        case [*phrase, "twice" | "thrice" as times]:
            return _phrase(phrase) * TIMES[times]
    return _phrase(words)


def _phrase(words):
    match words:
        case [verb] if verb in VERBS:
            return [f"I_{verb.upper()}"]
        case [verb, *manner, side] if side in SIDES and manner in ([], ["opposite"], ["around"]):
            turn, act = [f"I_TURN_{side.upper()}"], [] if verb == "turn" else _phrase([verb])
            return (turn + act) * 4 if manner == ["around"] else turn * (1 + len(manner)) + act
    raise ValueError(f"not a phrase of SCAN: {' '.join(words)}")


@cache
def everything():
    """All 20,910 pairs of a command and its actions."""
    phrases = [*VERBS, *map("".join, product((*VERBS, "turn"), (" ", " opposite ", " around "), SIDES))]
    clauses = list(map("".join, product(phrases, ("", " twice", " thrice"))))
    commands = [*clauses, *map(" ".join, product(clauses, ("and", "after"), clauses))]
    return [(command, actions(command)) for command in commands]


def split(name):
    """The training and test pairs of "jump" or "around right".

    "look" is for development: it does to that verb what "jump" does, among the commands without "jump".
    """
    pairs = [pair for pair in everything() if name != "look" or "jump" not in pair[0]]
    train = [pair for pair in pairs if name not in pair[0]]
    test = [pair for pair in pairs if name in pair[0] and pair[0] != name and f"turn {name}" not in pair[0]]
    # The bare verb makes up a tenth of the training pairs.
    return train + ([(name, actions(name))] * round(len(train) / 9) if name in VERBS else []), test
