"""Writing a run folder."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from safeaug.core.policy import Policy
from safeaug.jobs.job import Inputs, Job
from safeaug.jobs.options import data_name
from safeaug.jobs.outputs import FORMAT_VERSION
from safeaug.report.page import render


def write_run(
    folder: Path, job: Job, inputs: Inputs, found: dict[str, Any], policy: Policy, weights: bytes | None = None
) -> None:
    """Write the weights, the policy, the report, and last `result.json`, whose presence marks the run as whole."""

    def write(name: str, content: bytes) -> None:
        with (folder / name).open("xb") as file:
            file.write(content)

    folder.mkdir(parents=True, exist_ok=True)
    if weights is not None:
        write("model.safetensors", weights)
    write("policy.json", policy.to_json().encode())
    result = whole_result(job, inputs, found, job.clock.used)
    write(
        "report.html",
        render(result, policy, inputs.labeled.data, inputs.labeled.format, folder).encode(errors="replace"),
    )
    write("result.json", json.dumps({**result, "seconds": round(job.clock.used, 1)}, indent=1).encode() + b"\n")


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
