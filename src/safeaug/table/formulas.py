"""Keeping a spreadsheet from running a cell of text as a formula."""

import re

PLAIN = re.compile(r"[-+]?((\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|inf)|-+|\+", re.IGNORECASE)
"""Numbers and bare signs, which are harmless."""
_FORMULA = re.compile(r"'*\s*[-=+@]")


def guarded(cell: str) -> str:
    """The cell, after an apostrophe if it could be taken for a formula.

    >>> [guarded(cell) for cell in ("=cmd", "-1.5", "a=b")]
    ["'=cmd", '-1.5', 'a=b']
    """
    return f"'{cell}" if _FORMULA.match(cell) and not PLAIN.fullmatch(cell) else cell


def unguarded(cell: str) -> str:
    """What `guarded` was given."""
    return cell[1:] if guarded(cell[1:]) == cell != cell[1:] else cell
