"""Loads the word lists and models that a policy's steps need."""

from safeaug.core.policy import Policy

NEEDS = {
    "synonym": "synonyms",
    "insert": "synonyms",
    "embedding": "vectors",
    "contextual": "masked_model",
    "contextual_insert": "masked_model",
}


def check(policy: Policy) -> None:
    """Load what the policy's steps need, or raise the InputError that says how to get it."""
