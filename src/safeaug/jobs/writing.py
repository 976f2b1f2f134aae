"""Writing a run folder."""

import json
from importlib.metadata import version
from pathlib import Path
from typing import Any

from safeaug.core.budget import Clock
from safeaug.core.dataset import Dataset
from safeaug.core.policy import Policy
from safeaug.jobs.outputs import FORMAT_VERSION
from safeaug.report.page import render


def write_run(
    folder: Path,
    found: dict[str, Any],
    policy: Policy,
    data: Dataset,
    notes: list[str],
    clock: Clock,
    weights: bytes | None = None,
) -> None:
    """Write the weights, the policy, the report, and last `result.json`, whose presence marks the run as whole."""

    def write(name: str, content: bytes) -> None:
        with (folder / name).open("xb") as file:
            file.write(content)

    folder.mkdir(parents=True, exist_ok=True)
    if weights is not None:
        write("model.safetensors", weights)
    write("policy.json", policy.to_json().encode())
    result = {"format_version": FORMAT_VERSION, "seconds": round(clock.used, 1), **found}
    result["notes"] = list(dict.fromkeys(notes))
    result["versions"] = {package: version(package) for package in ("safeaug", "torch", "numpy")}
    write("report.html", render(result, policy, data, folder).encode(errors="replace"))
    write("result.json", json.dumps({**result, "seconds": round(clock.used, 1)}, indent=1).encode() + b"\n")
