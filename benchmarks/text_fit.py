"""`fit` on 16 labels a class, beside logistic regression on the same encoder, the same with EDA, and SetFit.

Each arm can run alone. SetFit brings dependencies of its own, so run that arm in an environment that has them.
"""

import tempfile
import time
from functools import cache, partial
from importlib.util import find_spec

import numpy as np
import torch
from record import Results, spread, table
from sklearn.linear_model import LogisticRegressionCV
from sklearn.model_selection import StratifiedGroupKFold
from text_sets import SETS, parser, split
from transformers import AutoModel, AutoTokenizer

import safeaug
from safeaug.text import eda

ENCODER, PREFIX = "intfloat/e5-small-v2", "query: "
BUDGET, SEEDS = 60, range(5)
_vectors = {}


@cache
def encoder():
    return AutoTokenizer.from_pretrained(ENCODER), AutoModel.from_pretrained(ENCODER).eval()


def embed(texts):
    """As the encoder's model card says, with transformers alone."""
    (tokenizer, model), new = encoder(), sorted(set(texts) - set(_vectors), key=len)
    with torch.no_grad(), torch.autocast("cpu"):
        for part in (new[start : start + 32] for start in range(0, len(new), 32)):
            batch = tokenizer([PREFIX + text for text in part], padding=True, return_tensors="pt")
            total = (model(**batch).last_hidden_state.float() * batch["attention_mask"][..., None]).sum(1)
            _vectors.update(zip(part, torch.nn.functional.normalize(total).numpy(), strict=True))
    return np.array([_vectors[text] for text in texts])


def logistic(labeled, pool, test, seed, copies=0):
    own, policy = labeled.text.tolist(), eda()
    X = embed(own + [text for view in range(copies) for text in policy(own, seed=seed, view=view)])
    y, origins = np.tile(labeled.label.to_numpy(str), 1 + copies), np.tile(np.arange(len(own)), 1 + copies)
    centre, scale = X.mean(0), np.sqrt(X.var(0).sum())
    folds = list(StratifiedGroupKFold(4).split(X, y, origins))
    model = LogisticRegressionCV(Cs=np.logspace(-1, 3, 9), cv=folds, scoring="neg_log_loss", max_iter=300)
    guesses = model.fit((X - centre) / scale, y).predict((embed(test.text.tolist()) - centre) / scale)
    return {"error": np.mean(guesses != test.label.to_numpy(str))}


def setfit(labeled, pool, test, seed):
    """Its defaults, in bfloat16 as ours is, for one epoch or as many steps as the budget allows in processor time."""
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments
    from transformers import TrainerCallback

    data = Dataset.from_dict({"text": [PREFIX + text for text in labeled.text], "label": labeled.label.tolist()})
    stamps = []

    class Stamp(TrainerCallback):
        def on_step_end(self, *_, **__):
            stamps.append(time.process_time())

    def train(steps):
        started, model = time.process_time(), SetFitModel.from_pretrained(ENCODER)
        model.model_body.forward = torch.autocast("cpu")(model.model_body.forward)
        with tempfile.TemporaryDirectory() as folder:
            quiet = {"save_strategy": "no", "show_progress_bar": False, "report_to": "none"}
            arguments = TrainingArguments(folder, max_steps=steps, seed=seed, **quiet)
            Trainer(model, arguments, data, callbacks=[Stamp()]).train()
        return model, time.process_time() - started

    _, seconds = train(8)  # Not counted: it only finds what a step costs.
    each, sizes = np.median(np.diff(stamps)), labeled.label.value_counts()
    epoch = (len(labeled) ** 2 - (sizes**2).sum()) // 16
    steps = int(min(epoch, 8 + (BUDGET - seconds) / each))
    model, seconds = train(steps)
    guesses = np.array(model.predict([PREFIX + text for text in test.text], as_numpy=True))
    return {"error": np.mean(guesses != test.label.to_numpy(str)), "seconds": seconds, "steps": steps}


def ours(labeled, pool, test, seed, model="auto"):
    with tempfile.TemporaryDirectory() as folder:
        run = safeaug.fit(labeled, unlabeled=pool, model=model, budget=BUDGET, seed=seed, out=folder)
        result, error = run.result, safeaug.evaluate(run, test)["error"]
    kept = {"shipped": result["shipped"], "learner": result["model"]["name"], "pool": result["data"]["unlabeled"]}
    return {"error": error, "seconds": result["seconds"], "copies": result["training"]["copies"], **kept}


ARMS = {
    "logistic": logistic,
    "eda": partial(logistic, copies=4),
    "setfit": setfit,
    "fit": ours,
    "small": partial(ours, model="small"),
}


def main():
    options = parser(__doc__)
    options.add_argument("--arms", nargs="+", choices=ARMS, default=list(ARMS))
    options = options.parse_args()
    torch.set_num_threads(1)

    def measure(data, seed, budget, arm):
        return ARMS[arm](*split(options, data, seed), seed)

    found = {}
    for arm in options.arms:
        results = Results(f"text_{arm}", "safeaug", "transformers", *["setfit"] * (arm == "setfit" and _has_setfit()))
        for data in (*SETS, *["glosses"] * (arm in ("logistic", "fit", "small"))):
            settings = ({"data": data, "seed": seed, "budget": BUDGET} for seed in SEEDS)
            found[data, arm] = [results.cell(one, partial(measure, arm=arm))["error"] for one in settings]
    sets = dict.fromkeys(data for data, _ in found)
    rows = [
        [data, *(spread(found[data, arm], 100) if (data, arm) in found else "" for arm in options.arms)]
        for data in sets
    ]
    print(table(["data", *options.arms], rows))
    if {"fit", "logistic"} <= set(options.arms):
        for data in sets:
            own, theirs = np.array(found[data, "fit"]), np.array(found[data, "logistic"])
            print(f"{data}: {own.mean() / theirs.mean():.2f} of logistic; paired change {spread(own - theirs, 100)}")


def _has_setfit():
    return find_spec("setfit") is not None


if __name__ == "__main__":
    main()
