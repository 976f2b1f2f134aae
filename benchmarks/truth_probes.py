"""A probe's audit of 1,000 labels, against `fit` held to each op and scored on all the other rows of the set."""

import tempfile
import time
from pathlib import Path

import numpy as np
import table_sets
import text_sets
from agreement import agreement, brier, effects, true_effect
from record import Results

import safeaug

LABELS, SEEDS, PLACEBO_REPEATS = 1000, 3, 10
SETS = {  # The model, the ops, and a placebo that changes every input and teaches nothing.
    "Satellite": ("auto", "noise,noise:1,dropout,dropout:0.5,resample,resample:0.5,mix", "noise:0.001"),
    "trec6": ("small", "delete,synonym,swap,typo,insert,tfidf", "synonym:1"),
}
TAGS = "zorp", "blick"


def tagged(frame, folder, seed):
    """For the placebo: texts that end in a random one of two tags, and a thesaurus that knows only those."""
    (thesaurus := folder / "tags.ppdb").write_text("[NN] ||| {0} ||| {1}\n[NN] ||| {1} ||| {0}\n".format(*TAGS))
    return frame.assign(text=frame.text + " " + np.random.default_rng(seed).choice(TAGS, len(frame))), thesaurus


def main():
    parser = table_sets.add_option(text_sets.parser(__doc__))
    parser.add_argument("--only", nargs="+", choices=SETS, default=list(SETS))
    options, results = parser.parse_args(), Results("truth_probes", "safeaug")

    def split(data, draw):
        if data == "trec6":
            frame = text_sets.read(options, data)[0].drop_duplicates("text").rename(columns={"label": "target"})
        else:
            frame = table_sets.read(options, data)
        frame = frame.sample(frac=1, random_state=2000 + draw)
        return frame[:LABELS], frame[LABELS:]

    def audit(data, draw, ops):
        with tempfile.TemporaryDirectory() as out:
            own, (model, _, placebo), synonyms = split(data, draw)[0], SETS[data], None
            if data == "trec6" and ops == placebo:
                own, synonyms = tagged(own, Path(out), draw)
            start, folder = time.process_time(), Path(out, "run")
            run = safeaug.audit(own, model=model, ops=ops, synonyms=synonyms, seed=draw, budget="1h", out=folder)
        return {"verdicts": list(run.verdicts), "seconds": time.process_time() - start}

    def losses(data, draw, policy, seed):
        """The audit that `fit` insists on is given an op that changes nothing."""
        (own, test), (model, _, placebo) = split(data, draw), SETS[data]
        given = {"model": model, "policy": policy, "method": "plain", "ops": f"{placebo.partition(':')[0]}:0"}
        with tempfile.TemporaryDirectory() as out:
            start = time.process_time()
            run = safeaug.fit(own, seed=100 + seed, budget="1h", out=out, **given)
            return time.process_time() - start, brier(run, test, test.target)

    for data in options.only:
        _, ops, placebo = SETS[data]
        found, control = results.cell({"data": data, "draw": 0, "ops": ops}, audit), []

        def truth(data, draw, policy, control=control):
            control += [] if control else [losses(data, draw, "none", 0)[1]]
            seconds, each = zip(*(losses(data, draw, policy, seed) for seed in range(SEEDS)), strict=True)
            return {**true_effect(each, control, LABELS), "seconds": np.mean(seconds)}

        policies = [f"{one['op']}:{one['magnitude']}" for one in found["verdicts"]]
        truths = [results.cell({"data": data, "draw": 0, "policy": policy}, truth) for policy in policies]
        repeats = [{"data": data, "draw": draw, "ops": placebo} for draw in range(1, 1 + PLACEBO_REPEATS)]
        placebos = [results.cell(one, audit)["verdicts"][0]["verdict"] for one in repeats]
        pairs, once = list(zip(found["verdicts"], truths, strict=True)), sum(one["seconds"] for one in truths)
        print(f"\n{data}: the audit took {found['seconds']:.0f} s, and one refit for each op {once:.0f} s.\n")
        # The audit's folds are the single labels.
        print(effects(pairs), agreement(pairs, placebos, found["seconds"], LABELS * once), sep="\n\n")


if __name__ == "__main__":
    main()
