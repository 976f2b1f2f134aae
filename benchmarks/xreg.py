"""Whether X-regularization removes the harm of a bad policy: any rotation, on 1,000 Fashion-MNIST labels.

The control is X-regularization with no augmentation, which shows what the pseudo-labels do alone.
"""

import tempfile
from pathlib import Path

from record import Results, spread, table
from subsets import data_folder, lay_out, safeaug

from safeaug.image import chain

ARMS = (("rotate", "plain"), ("rotate", "xreg"), ("none", "xreg"))


def main():
    root, results = data_folder(__doc__), Results("xreg", "safeaug", "torch")

    def measure(policy, method, budget, seed):
        with tempfile.TemporaryDirectory() as name:
            scratch = Path(name)
            labeled, pool, test = lay_out(root / "fashion-mnist", 1000, seed, scratch)
            chain(*[policy] * (policy != "none"), magnitude=1).save(scratch / "policy.json")
            # Both rotated arms weigh clean and rotated labels equally. Hue does nothing to grey, so no audit runs.
            options = {"policy": scratch / "policy.json", "method": method, "clean-weight": 0.5, "ops": "hue"}
            options |= {"unlabeled": pool, "test": test, "budget": budget, "seed": seed, "out": scratch / "run"}
            result, _, _ = safeaug("fit", labeled, model="small", **options)
        return {key: result["test"][key] for key in ("error", "baseline_error")}

    rows = []
    for policy, method in ARMS:
        settings = {"policy": policy, "method": method, "budget": "35s"}
        runs = [results.cell({**settings, "seed": seed}, measure) for seed in range(3)]
        rises = [run["error"] - run["baseline_error"] for run in runs]
        rows.append([policy, method, spread([run["error"] for run in runs], 100), spread(rises, 100)])
    print(table(["policy", "method", "test error, %", "above the baseline, points"], rows))


if __name__ == "__main__":
    main()
