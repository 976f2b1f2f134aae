"""Claiming a run's folder. It is checked before the work starts, and one command at a time works in it."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from safeaug.core.errors import InputError
from safeaug.core.paths import Place, expanded
from safeaug.core.team import team
from safeaug.jobs.outputs import check_writable, safe_name
from safeaug.jobs.results import CHECKPOINT, RUN_FILES, SEARCH_STATE

_LOCK = ".safeaug.lock"


@contextmanager
def run_folder(out: Place | None, name: str, resumed: str | None = None) -> Iterator[Path]:
    """`made_folder`, locked. It must hold no run, unless the work in the file named `resumed` is to go on.

    A team's first member claims it for all, and none leaves before that one has written it.
    """
    if resumed and not out:
        raise InputError("--resume needs --out, the folder of the run to go on with")
    with ExitStack() as claim:
        folder, refusal = Path(), ""
        if team().rank == 0:
            try:
                folder = claim.enter_context(made_folder(out, name))
                claim.enter_context(_locked(folder))
                _check_free(folder, resumed)
            except InputError as error:
                refusal = str(error)
        if refusal := team().agree(refusal):
            raise InputError(refusal)
        yield Path(team().agree(str(folder)))
        team().agree(None)


@contextmanager
def made_folder(out: Place | None, name: str) -> Iterator[Path]:
    """`out`, or the first free `runs/<name>-<number>`. Folders that are made for it are removed if they stay empty."""
    check_writable(expanded(out or "runs"))
    for folder in [expanded(out)] if out else (Path("runs", f"{safe_name(name)}-{number}") for number in count(1)):
        made = [place for place in (folder, *folder.parents) if not place.exists()]
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    try:
        yield folder
    finally:
        with suppress(OSError):
            for place in made:
                place.rmdir()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system frees the lock however the program ends, so a file that a kill leaves behind stops nobody."""
    try:
        held = FileLock(folder / _LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"another command is working in {folder}; let it end, or choose another --out") from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # Windows cannot remove an open file, and there filelock does it afterwards.
                (folder / _LOCK).unlink()


def _check_free(folder: Path, resumed: str | None) -> None:
    held = [file for file in (SEARCH_STATE, CHECKPOINT, *RUN_FILES) if (folder / file).exists()]
    if not held or resumed in held or (resumed == CHECKPOINT and "result.json" in held):
        return
    if work := {SEARCH_STATE: "a search", CHECKPOINT: "an unfinished run"}.get(held[0]):
        raise InputError(
            f"{folder} holds {work}, which is left as it is; "
            "its own command with --resume goes on with it, or choose another --out"
        )
    raise InputError(f"{folder} already holds a run ({', '.join(held)}), which is left as it is; choose another --out")
