"""How runs, verdicts and policies look in a notebook: small pieces of HTML that take the notebook's own style."""

from typing import Any

from safeaug.core.policy import Policy
from safeaug.report import search_words, words
from safeaug.report.filling import template


def run_html(result: dict[str, Any], policy: Policy, report: str) -> str:
    """The conclusion, notes, verdicts and policy, and where the whole `report` is."""
    conclusion = (search_words if "search" in result else words).conclusion(result)
    return _filled("run", conclusion, result.get("notes", []), result["verdicts"], policy, report)


def verdicts_html(verdicts: list[dict[str, Any]]) -> str:
    return _filled("verdict_table", verdicts)


def policy_html(policy: Policy) -> str:
    return _filled("policy_table", policy)


def _filled(macro: str, *values: Any) -> str:
    html = getattr(template("notebook.html").module, macro)(*values)
    return f'<div class="tex2jax_ignore mathjax_ignore">{html}</div>'  # Or names between $ signs would be typeset.
