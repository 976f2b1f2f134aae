"""A result's conclusion in plain sentences, for the top of the report and for the terminal."""

from typing import Any

from safeaug.core.budget import parse_budget
from safeaug.core.errors import listing

NOUNS = {"image": "images", "table": "rows", "text": "texts"}
_USES = {
    "xreg": "X-regularization",
    "self_training": "self-training",
    "robust_self_training": "robust self-training",
    "label_propagation": "label propagation",
    "uda": "UDA",
    "fixmatch": "FixMatch",
}
METHODS = _USES | {
    "adversarial": "adversarial training",
    "trades": "TRADES",
    "n_fgsm": "single-step adversarial training",
    "worst_of_k": "worst-of-k poses",
    "adversarial_autoaugment": "Adversarial AutoAugment",
    "tuning": "a brief tuning of the encoder's top layers",
    "mixup": "mixup",
    "cutmix": "CutMix",
    "uncertainty": "uncertainty sampling",
}


def percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def signed(value: float, digits: int) -> str:
    return f"{round(value, digits) or 0:+.{digits}f}".replace("-", "−")


def error(value: float, *, regression: bool) -> str:
    """An error rate, or a mean squared error."""
    if not regression:
        return percent(value)
    return f"{value:,.0f}" if 1000 <= value < 1e9 else f"{value:.3g}"


def with_interval(figures: dict[str, Any]) -> str:
    value, low, high = (error(figures[key], regression=_of_numbers(figures)) for key in ("error", "low", "high"))
    return f"{value} (95% interval {low} to {high})"


def evaluation(figures: dict[str, Any]) -> str:
    """What `evaluate` found."""
    measured = f"is {with_interval(figures)} on {figures['count']:,} examples"
    if _of_numbers(figures):
        return f"Mean squared error {measured}; the target's variance is {error(figures['variance'], regression=True)}."
    robust = f" {_about_attack(figures)}" if "robust" in figures else ""
    return f"Error {measured}; balanced error is {percent(figures['balanced_error'])}.{robust}"


def attack(threat: str) -> str:
    kind, _, size = threat.rpartition(":")
    if kind == "rotation":
        return f"rotations of up to {size}° with shifts of up to 3/32 of the side"
    return f"PGD within {size} in the {'ℓ2' if kind else 'ℓ∞'} norm"


def _about_attack(figures: dict[str, Any]) -> str:
    found = with_interval({**figures, **{key: figures[f"robust_{key}"] for key in ("error", "low", "high")}})
    return f"Under {attack(figures['robust'])}, error is {found} on {figures['robust_count']:,} images."


def conclusion(result: dict[str, Any]) -> list[str]:
    """A headline, then a paragraph on the model if there is one, and one on the ops."""
    about_ops = _about_ops([one for one in result["verdicts"] if one["op"] != "extra"]) + _about_extra(result)
    if "shipped" not in result:
        return [about_ops[0], " ".join([*about_ops[1:], f"The verdicts are for the {result['audit']['learner']}."])]
    estimate, test, training = result["estimate"], result.get("test"), result["training"]
    figures, regression, exact = test or estimate, not result["classes"], "shares" in training
    kind = (
        "Test" if test else "Leave-one-out" if exact and "left_out" not in training else "Held-out"
    ) + " mean squared" * regression
    ours, theirs = (error(figures[key], regression=regression) for key in ("error", "baseline_error"))
    labels = training.get("labels", result["data"]["labeled"])
    sentences = [
        f"{kind} error is {ours}{f', against {theirs} for the plain baseline' * (result['shipped'] != 'baseline')}.",
        f"The shipped model, a {result['model']['name']},".replace("a your", "your")
        + f" learned from {'all ' * (labels == result['data']['labeled'])}{labels:,} labels, with {_recipe(result)}.",
        "The baseline is the same model with no augmentation and no other data"
        + (", and its encoder frozen." if result["shipped"] == "tuning" else "."),
    ]
    if "robust" in figures:
        attacked, undefended = percent(figures["robust_error"]), percent(figures["baseline_robust_error"])
        sentences[0] += f" Under attack it is {attacked}, against {undefended}."
        sentences.append(_about_attack(figures))
    if "standard_model_error" in estimate:
        ours, theirs = percent(estimate["error"]), percent(estimate["standard_model_error"])
        sentences.append(
            f"The shipped model's held-out error is {ours}, against {theirs} before it trained against the attack."
        )
    if result["check"]:
        sentences.append(_about_check(result))
    if not training.get("baseline_converged", True):
        gap = ", so part of the gap may be longer training" * (result["shipped"] != "baseline")
        sentences.append(f"The baseline was still improving when its time ran out{gap}.")
    if not test and exact:
        scored = "Each label was scored by a fit that did without it"
        if training.get("left_out") == "together":
            scored = f"{estimate['count']:,} labels were scored by a fit that did without them"
        sentences.append(f"{scored}: {with_interval(estimate)}.")
        if not regression and percent(estimate["balanced_error"]) != ours:
            sentences.append(f"Balanced error, the mean over the classes, is {percent(estimate['balanced_error'])}.")
    elif not test:
        sentences.append(
            f"The held-out error, {with_interval(estimate)}, is from before those labels joined the training."
        )
    return [sentences[0], " ".join(sentences[1:]), " ".join(about_ops)]


def _of_numbers(figures: dict[str, Any]) -> bool:
    return figures["balanced_error"] is None


def _recipe(result: dict[str, Any]) -> str:
    training, noun = result["training"], NOUNS[result["data"]["modality"]]
    parts = ["the augmentation policy"] * bool(training.get("copies") or training.get("augmented"))
    parts += [f"{training.get('extra', 0):,} extra {noun}"] * bool(training.get("extra"))
    names = [*result["shipped"].split("+"), training.get("mixing")]
    parts += [METHODS[name] for name in names if name in METHODS and name not in _USES]
    if any(training.get("pseudo_labels", [1])):
        parts += [f"{_USES[name]} on the unlabeled {noun}" for name in names if name in _USES]
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]])) or "no augmentation"


def _about_check(result: dict[str, Any]) -> str:
    check, count = result["check"], result["estimate"]["count"]
    labels = f"{count:,} held-out labels that did not choose the policy"
    if "shares" in result["training"]:
        labels = f"{count:,} labels" + " that also chose the policy" * (result["settings"]["policy"] == "auto")
    change = _change(check, result)
    if "forced" in check:
        share = percent(1 - result["training"]["shares"]["baseline"])
        return (
            f"Your policy got {share} of the weight ({change} on {labels}); "
            f"--method plain would give it all ({_change(check['forced'], result)})."
        )
    if result["shipped"] == "baseline":
        outcome = "did harm" if check["verdict"] == "hurts" else "brought nothing"
        return f"Going beyond the baseline {outcome} on {labels} ({change}), so it was dropped."
    if check["verdict"] == "hurts":
        return f"What you named did harm on {labels} ({change}); it is kept because you asked for it."
    if check["verdict"] == "helps":
        return f"The shipped model beat the baseline on {labels} ({change})."
    return f"On {labels}, neither the model nor the baseline is clearly better ({change})."


def _change(figures: dict[str, Any], result: dict[str, Any]) -> str:
    if not result["classes"]:
        return f"mean squared error {figures['change']:+.1%}"
    return f"Brier score {figures['change']:+.3f}, error {100 * figures['error_change']:+.1f} points"


def _about_extra(result: dict[str, Any]) -> list[str]:
    found = {"helps": "help", "hurts": "hurt", "unclear": "have no clear effect", "not_tested": "were not tested"}
    found["no_effect"] = "add nothing"
    subject = f"The {result['data']['extra']:,} extra {NOUNS[result['data']['modality']]}"
    unused = ", and went unused" * ("shipped" in result and not result["training"].get("extra"))
    return [f"{subject} {found[one['verdict']]}{unused}." for one in result["verdicts"] if one["op"] == "extra"]


def _about_classes(verdict: dict[str, Any]) -> str:
    """Harm that the average hides."""
    victims = [f"{one['class']!r} (taken for {one['taken_for']!r})" for one in verdict["classes"]]
    return f"{verdict['op']} ({verdict['description']}) hurts the class{'es' * (len(victims) > 1)} {listing(victims)}."


def _about_ops(verdicts: list[dict[str, Any]]) -> list[str]:
    def having(word: str) -> list[dict[str, Any]]:
        return sorted((one for one in verdicts if one["verdict"] == word), key=lambda one: -abs(one["change"] or 0))

    def named(word: str) -> str:
        repeated = [one["op"] for one in verdicts]
        names = [one["op"] + f" ({one['description']})" * (repeated.count(one["op"]) > 1) for one in having(word)]
        return listing(names, 12)

    counts = {word: len(having(word)) for word in ("helps", "hurts", "unclear", "no_effect", "not_tested")}
    labels = {"helps": "helped", "hurts": "hurt", "no_effect": "changed nothing", "not_tested": "not tested"}
    tally = ", ".join(f"{count} {labels.get(word, word)}" for word, count in counts.items() if count)
    sentences = [f"Of {len(verdicts)} augmentation{'s' * (len(verdicts) > 1)}: {tally}."]
    sentences += [f"{labels[word].capitalize()}: {named(word)}." for word in ("helps", "hurts") if counts[word]]
    sentences += [_about_classes(one) for one in verdicts if one.get("classes") and one["verdict"] != "hurts"][:3]
    if counts["not_tested"]:
        budget = max((one["budget_needed"] for one in having("not_tested")), key=parse_budget)
        sentences.append(f"A budget of {budget} would test them all.")
    return sentences
