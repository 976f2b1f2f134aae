"""Writing a run folder."""

import json
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from safeaug.core.atomic import replace_files
from safeaug.core.policy import Policy
from safeaug.core.team import team
from safeaug.jobs.job import Inputs, Job
from safeaug.jobs.options import data_name
from safeaug.jobs.results import FORMAT_VERSION
from safeaug.report.page import render


def write_run(
    folder: Path, job: Job, inputs: Inputs, found: dict[str, Any], policy: Policy, weights: bytes | None = None
) -> None:
    """Write the weights, the policy, the report and the result."""
    data = {**found.get("data", {}), "request": job.request_digest}
    result = whole_result(job, inputs, {**found, "data": data}, job.clock.used)
    report = render(result, policy, inputs.labeled.data, inputs.labeled.format, folder)
    files = {"policy.json": policy.to_json(), "report.html": report}
    result["seconds"] = round(job.clock.used, 1)
    write_files(folder, files if weights is None else {"model.safetensors": weights, **files}, result)


def write_files(folder: Path, files: Mapping[str, str | bytes], result: dict[str, Any]) -> None:
    """Write `files` and last `result.json`, whose presence marks them as whole. Only a team's first member writes."""
    if team().rank == 0:
        whole = {**files, "result.json": json.dumps(result, indent=1) + "\n"}
        encoded = {name: one if isinstance(one, bytes) else one.encode(errors="replace") for name, one in whole.items()}
        folder.mkdir(parents=True, exist_ok=True)
        replace_files({folder / name: content for name, content in encoded.items()})


def whole_result(job: Job, inputs: Inputs, found: dict[str, Any], seconds: float) -> dict[str, Any]:
    """What a job `found`, among the keys that every result has."""
    data = inputs.labeled.data
    result = {"format_version": FORMAT_VERSION, "seconds": round(seconds, 1), "classes": list(data.classes), **found}
    result["data"] = {
        "name": data_name(job.given.data),
        "modality": job.modality.name,
        "labeled": len(data),
        "extra": 0 if inputs.extra is None else len(inputs.extra.data),
        **found.get("data", {}),
    }
    result["notes"] = list(dict.fromkeys(job.notes))
    result["versions"] = {package: version(package) for package in ("safeaug", "torch", "numpy")}
    return result
