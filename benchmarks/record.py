"""Saves each cell of a benchmark as it finishes, with its commit and settings, so that a table resumes."""

import json
import os
import platform
import subprocess
from importlib.metadata import version
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


class Results:
    """The cells of `results/<name>.jsonl`. Delete that file, or change a cell's settings, to measure again."""

    def __init__(self, name, *packages):
        self.path = HERE / "results" / f"{name}.jsonl"
        self.cells = list(map(json.loads, self.path.read_text().splitlines())) if self.path.exists() else []
        commit = subprocess.run(["git", "rev-parse", "--short", "HEAD"], cwd=HERE, capture_output=True, text=True)
        self.context = {
            "commit": commit.stdout.strip(),
            "machine": f"{platform.machine()}, {os.cpu_count()} cores",
            "versions": {package: version(package) for package in packages},
        }

    def save(self, settings, result):
        self.cells = [cell for cell in self.cells if cell["settings"] != settings]
        self.cells.append({"settings": settings, "result": result, **self.context})
        self.path.parent.mkdir(exist_ok=True)
        self.path.write_text("".join(json.dumps(cell) + "\n" for cell in self.cells))
        return result

    def cell(self, settings, measure):
        """The saved result for `settings`, or else `measure(**settings)`, saved."""
        saved = [cell["result"] for cell in self.cells if cell["settings"] == settings]
        return saved[0] if saved else self.save(settings, measure(**settings))


def table(header, rows):
    """A Markdown table."""
    return "\n".join("| " + " | ".join(map(str, row)) + " |" for row in [header, ["---"] * len(header), *rows])


def spread(values, scale=1, digits=1):
    """The mean and standard deviation."""
    values = np.multiply(values, scale)
    return f"{values.mean():.{digits}f}" + (f" ± {values.std(ddof=1):.{digits}f}" if len(values) > 1 else "")
