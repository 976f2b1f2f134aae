"""A result's conclusion in plain sentences, for the top of the report and for the terminal."""

from typing import Any

from safeaug.core.budget import parse_budget
from safeaug.core.errors import listing

METHODS = {
    "baseline": "no augmentation",
    "plain": "the augmentation policy",
    "xreg": "X-regularization on the unlabeled images",
    "self_training": "self-training on the unlabeled images",
}


def percent(share: float) -> str:
    return f"{100 * share:.1f}%"


def with_interval(figures: dict[str, Any]) -> str:
    return f"{percent(figures['error'])} (95% interval {percent(figures['low'])} to {percent(figures['high'])})"


def conclusion(result: dict[str, Any]) -> list[str]:
    """A headline, then a paragraph on the model if there is one, and one on the ops."""
    about_ops = _about_ops(result["verdicts"])
    if "shipped" not in result:
        return [about_ops[0], " ".join(about_ops[1:])] if about_ops[1:] else about_ops
    estimate, test, check = result["estimate"], result.get("test"), result["check"]
    figures, kind = (test, "test") if test else (estimate, "held-out")
    against = f", against {percent(figures['baseline_error'])} for the plain baseline"
    trained = METHODS[result["shipped"]]
    if {"augmented", "unlabeled"} <= result["training"]["weights"].keys():
        trained = f"{METHODS['plain']} and {trained}"
    sentences = [
        f"{kind.capitalize()} error is {percent(figures['error'])}{against * (result['shipped'] != 'baseline')}.",
        f"The shipped model learned from all {result['data']['labeled']:,} labels, with {trained}.",
    ]
    if check:
        sentences.append(_about_check(check, estimate["count"], fell_back=result["shipped"] == "baseline"))
    if not result["training"]["baseline_converged"]:
        gap = ", so part of the gap may be longer training" * (result["shipped"] != "baseline")
        sentences.append(f"The baseline was still improving when its time ran out{gap}.")
    if not test:
        sentences.append(
            f"The held-out error, {with_interval(estimate)}, is from before those labels joined the training."
        )
    return [sentences[0], " ".join(sentences[1:]), " ".join(about_ops)]


def _about_check(check: dict[str, Any], count: int, *, fell_back: bool) -> str:
    labels = f"{count:,} held-out labels that did not choose the policy"
    change = f"Brier score {check['change']:+.3f}, error {100 * check['error_change']:+.1f} points"
    if fell_back:
        return f"Training with {METHODS[check['candidate']]} did harm on {labels} ({change}), so it was dropped."
    if check["verdict"] == "hurts":
        return f"What you named did harm on {labels} ({change}); it is kept because you asked for it."
    if check["verdict"] == "helps":
        return f"It beat the baseline on {labels} ({change})."
    return f"The {labels} cannot tell it from the baseline ({change})."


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
    if counts["not_tested"]:
        budget = max((one["budget_needed"] for one in having("not_tested")), key=parse_budget)
        sentences.append(f"A budget of {budget} would test them all.")
    return sentences
