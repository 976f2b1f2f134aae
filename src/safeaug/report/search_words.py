"""A search's conclusion in plain sentences, for the top of the report and for the terminal."""

from typing import Any, NamedTuple

from safeaug.report import words


class Method(NamedTuple):
    """How to speak of a search: its name, its trials, and what each trial's score is."""

    title: str
    trials: str
    score: str


_CHILD = "Each child's held-out score, the mean of its loss and its error. Lower is better."
METHODS = {
    "random": Method("Random search", "policies", f"{_CHILD} The draws are independent, so there is no trend."),
    "randaugment": Method("RandAugment's grid", "children", f"{_CHILD} The grid is gone through again and again."),
    "autoaugment": Method("AutoAugment", "policies", f"{_CHILD} It falls if the controller learns."),
    "fast_autoaugment": Method(
        "Fast AutoAugment", "policies", "The frozen models' loss on augmented held-out labels. Lower is better."
    ),
    "tanda": Method(
        "TANDA", "steps", "The share of images that the discriminator places rightly. At 0.5, it is only guessing."
    ),
    "adversarial_autoaugment": Method(
        "Adversarial AutoAugment", "rounds", "The training loss, which the classifier lowers and the controller raises."
    ),
}
RIVALS = {"found": "the policy found", "trivial": "TrivialAugment", "none": "no augmentation"}


def conclusion(result: dict[str, Any]) -> list[str]:
    """A headline, a paragraph on the check, and one on the search."""
    search, regression = result["search"], not result["classes"]
    check, method = search["check"], METHODS[search["method"]]
    figures, labels = (check["test"], "test") if "test" in check else (check["held_out"], "held-out")
    found, trivial, none = (words.error(figures[name]["error"], regression=regression) for name in RIVALS)
    verdicts = {name: figures[name]["found"]["verdict"] for name in ("none", "trivial")}
    measured = [
        f"On {figures['count']:,} {labels} labels, which the search never saw, the {'mean squared ' * regression}error "
        f"is {found} with the policy, {trivial} with TrivialAugment and {none} with no augmentation."
    ]
    if not regression:
        measured.append("The verdict goes by the Brier score, which is steadier than the error.")
    if verdicts["trivial"] != "helps" and verdicts["none"] == "helps":
        measured.append("TrivialAugment needs no search.")
    searched = (
        f"{method.title} spent {search['seconds']:.0f} s on {search['trials']:,} {method.trials}, "
        f"with {search['labels']:,} labels. The learner: {search['learner']}."
    )
    return [_headline(verdicts), " ".join(measured), " ".join([searched, *_particulars(search)])]


def _headline(verdicts: dict[str, str]) -> str:
    """
    >>> _headline({"none": "helps", "trivial": "unclear"})
    'The policy found beats unaugmented training, but does not clearly beat TrivialAugment.'
    """
    verbs = {"helps": "beats", "unclear": "does not clearly beat", "hurts": "does worse than"}
    rivals = RIVALS | {"none": "unaugmented training"}
    having = {word: [rivals[name] for name, verdict in verdicts.items() if verdict == word] for word in verbs}
    parts = [
        f"{verbs[word]} {(' or ' if word == 'unclear' else ' and ').join(names)}"
        for word, names in having.items()
        if names
    ]
    return f"The policy found {(', but ' if having['helps'] else ', and ').join(parts)}."


def _particulars(search: dict[str, Any]) -> list[str]:
    if "grid" in search:
        return [f"The best cell has N = {search['n']}, at {search['magnitude']:.0%} of each op's range."]
    ops = sorted(search["ops"], key=lambda op: -op["usage"])
    favoured = list(dict.fromkeys(op["op"] for op in ops[:3] if op["usage"] > op["start"]))
    sentences = [f"The policy favours {', '.join(favoured)}."] * bool(favoured)
    if "learned_loss" in search:
        sentences.append(
            f"The classifier's held-out loss is {search['learned_loss']:.2f} under the controller's policies, "
            f"and {search['uniform_loss']:.2f} under random ones."
        )
    return sentences
