"""A search's run folder."""

from pathlib import Path
from typing import Any

import numpy as np

from safeaug.core.policy import Policy
from safeaug.jobs import summaries
from safeaug.jobs.job import Inputs, Job
from safeaug.jobs.search_methods import Search
from safeaug.jobs.writing import whole_result, write_files
from safeaug.report.search_page import render
from safeaug.searches.bench import Bench, Found
from safeaug.searches.check import Measured
from safeaug.searches.sequences import FILE, Move, Sequences, name_of

_MOST_POINTS = 200


def summary(
    method: Search,
    bench: Bench,
    found: Found,
    own: list[Move],
    measured: dict[str, Measured],
    steps: int | None,
    seconds: float,
) -> dict[str, Any]:
    """The `search` of a result. `steps` are those of each model in the check, and `seconds` those before it."""
    space, scores = bench.space, np.array([trial["score"] for trial in bench.trials])
    known, level = space.base.known_ops, method.options.get("level", 1)
    ops = [(name, known[name].describe(level * top)) for name, top in space.ops]
    ops += [(name_of(move), "your own") for move in own]
    return {
        "method": method.name,
        "options": method.options,
        "learner": bench.subject.name,
        "labels": len(bench.subject.data),
        "seconds": round(seconds, 1),
        "trials": len(scores),
        "child_steps": bench.subject.steps,
        "progress": [float(f"{part.mean():.5g}") for part in np.array_split(scores, min(len(scores), _MOST_POINTS))],
        "base": [step.op for step in space.base.steps()],
        "ops": [
            {"op": name, "description": words, "start": round(found.start, 5), "usage": round(usage, 5)}
            for (name, words), usage in zip(ops, found.usage.tolist(), strict=True)
        ],
        **found.facts,
        "check": {
            "steps": steps,
            "seeds": len(measured["held_out"].scores["found"].loss),
            **{key: _figures(one) for key, one in measured.items()},
        },
    }


def _figures(measured: Measured) -> dict[str, Any]:
    """Each policy's error; and for the two controls, how the found one differs from them."""
    data, figures = measured.data, dict[str, Any]()
    for name, scores in measured.scores.items():
        errors = summaries.errors(scores.error.mean(0), data)
        figures[name] = {key: errors[key] for key in ("error", "low", "high", "balanced_error")}
        if name != "found":
            metric = "Brier score with overconfidence removed" if data.classes else "relative mean squared error"
            figures[name]["found"] = summaries.changes(measured.compare("found", name), metric)
    return {"count": len(data), **figures}


def write_search(
    folder: Path,
    job: Job,
    inputs: Inputs,
    search: dict[str, Any],
    policy: Policy,
    sequences: Sequences | None,
    seconds: float,
) -> None:
    """Write the run's files. They replace those of the same search at a smaller budget."""
    data = inputs.labeled.data
    search = {"budget": job.settings.budget, "seed": job.settings.seed, **search}
    result = whole_result(
        job, inputs, {"verdicts": [], "search": search, "data": {"unlabeled": job.pool_size}}, seconds
    )
    files = {
        **({} if sequences is None else {FILE: sequences.to_json()}),
        "policy.json": policy.to_json(),
        "report.html": render(result, sequences or policy, data, inputs.labeled.format, folder),
    }
    write_files(folder, files, result)
