"""Whether the word lists and the models that text ops need can be had."""

from safeaug.core.errors import InputError, listing
from safeaug.core.policy import Policy
from safeaug.jobs.modalities import Text
from safeaug.jobs.options import policy_for
from safeaug.text import check
from safeaug.text.sources import NEEDS


def check_named(modality: Text, policy: Policy | str, ops: str | None) -> None:
    """Raise unless everything that the user named, or that their `policy` and `ops` need, loads."""
    given = [op for op, source in NEEDS.items() if source in modality.words]
    _check(modality, given + ([] if ops is None else [trial.op.name for trial in modality.trials(ops)]))
    if policy != "auto":
        check(policy_for(modality, None, policy))


def left_out(modality: Text) -> dict[str, list[str]]:
    """The ops that an audit leaves out unless they are named, under a note that says why."""
    lacking = [op for op, source in NEEDS.items() if source not in modality.words]
    listed = [op for op in lacking if NEEDS[op] == "synonyms"]
    notes = {}
    if fetched := [op for op in lacking if op not in listed]:
        notes[f"These ops download a model, so they are audited only if --ops names them: {listing(fetched)}."] = (
            fetched
        )
    try:
        _check(modality, listed)
    except InputError as error:
        notes[" ".join(["Left out of the audit, since", *str(error).splitlines()])] = listed
    return notes


def _check(modality: Text, ops: list[str]) -> None:
    if ops:
        check(policy_for(modality, None, ",".join(ops)))
