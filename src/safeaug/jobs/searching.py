"""The course of a search: set labels aside, settle what to choose among, search, check, and write."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from safeaug.core.budget import Clock, format_budget
from safeaug.core.dataset import Dataset, fingerprints
from safeaug.core.errors import InputError
from safeaug.core.keys import derive
from safeaug.core.policy import Policy, Step
from safeaug.core.stream import concatenate
from safeaug.core.team import team
from safeaug.jobs.job import Job
from safeaug.jobs.learning import choose_learning
from safeaug.jobs.methods import ADVERSARY
from safeaug.jobs.options import policy_for
from safeaug.jobs.probing import Probing
from safeaug.jobs.search_methods import Search
from safeaug.jobs.search_results import summary, write_search
from safeaug.jobs.search_space import as_move, choose_space
from safeaug.jobs.training import Training
from safeaug.searches import children
from safeaug.searches.adversarial import adversarial_autoaugment
from safeaug.searches.bench import Bench, Found
from safeaug.searches.check import check
from safeaug.searches.notebook import Notebook
from safeaug.searches.sequences import Move, name_of
from safeaug.searches.subjects import FEWEST_STEPS, NetworkSubject, ProbeSubject, Subject
from safeaug.searches.tanda import tanda
from safeaug.train.hardware import find_device

_CHECK_SHARES = {Training: 0.25, Probing: 0.1}
_LEAST_SHARE = 0.1  # The search and the check each get this much of the budget, even if reading took it all.
_FEWEST_GROUPS, _MOST_LABELS = 20, 5000
_ENCODED_SHARE = 0.02  # Of the time, at most, for a probe's features of all its labels: each child needs as much again.
_MOST_UNLABELED = 50_000
# Fewer trials than these leave a search close to where it started.
_FEWEST_TRIALS = {
    "random": 10,
    "randaugment": 15,
    "autoaugment": 30,
    "fast_autoaugment": 100,
    "tanda": 300,
    ADVERSARY: 50,
}


@dataclass
class Searching:
    """`own` are the user's steps, policies and functions."""

    job: Job
    notebook: Notebook
    method: Search
    own: list[Any]
    folder: Path

    def run(self) -> None:
        job, notebook, seed = self.job, self.notebook, self.job.settings.seed
        learning, pool = self._read()
        limits = [job.settings.budget, self.method.options["trials"]]
        finished = notebook.entries.get("finished")
        if finished and all(np.less_equal(limits, finished)) and team().agree((self.folder / "result.json").exists()):
            return
        inputs, (data, held) = learning.inputs, self._set_aside(learning)
        blank, trivial = (policy_for(job.modality, data.inputs, name) for name in ("none", "trivial"))
        scored = {"held_out": held, **({} if inputs.test is None else {"test": inputs.test})}
        clock, reserve = self._clocks(learning, scored, extending=finished is not None)
        notebook.entries.pop("finished", None)  # An extension that is stopped goes on as any unfinished search does.

        job.announce(f"If stopped, go on with --resume --out {self.folder}", lasting=True)
        job.announce("Searching")
        subject: Subject = (
            NetworkSubject(learning.network.auditor(), data, notebook, clock, seed)
            if isinstance(learning, Training)
            else ProbeSubject(learning.features, data, notebook, seed)
        )
        space = choose_space(job, subject, blank, has_own=bool(self.own))
        bench = Bench(space, subject, notebook, clock, seed, self.method.options["trials"])
        moves = [as_move(op, space, self.method.options["length"]) for op in self.own]
        found = self._search(bench, pool, moves)
        policy, seconds = replace(found.policy, name=self.method.name), notebook.spent

        job.announce("Measuring the policy on labels that the search never saw")
        rivals = {"found": found.sequences or policy, "trivial": space.policy(trivial.stages), "none": blank}
        rest = Clock(max(job.clock.left - reserve, _LEAST_SHARE * job.settings.budget))
        result = summary(self.method, bench, found, moves, *check(subject, rivals, scored, seed, rest), seconds)
        job.notes += self._cautions(bench, found, seconds)
        write_search(self.folder, job, inputs, result, policy, found.sequences, notebook.spent)
        notebook.entries["finished"] = limits
        notebook.save()

    def _read(self) -> tuple[Training | Probing, np.ndarray | None]:
        """The learner with its data, and TANDA's pool. They and the options must be those of any earlier sitting."""
        job, pooled = self.job, self.method.name == "tanda"
        self.notebook.expect(self._options())
        learning = cast(Training | Probing, choose_learning(job)[0])
        self._refuse_unsuited(learning)
        pool = job.read_pool(learning.inputs, 0, _MOST_UNLABELED) if pooled else None
        if job.pool_parts and not pooled:
            job.notes.append(f"The unlabeled {job.modality.noun} went unused, since only TANDA learns from them.")
        job.check_fingerprint(learning.inputs, pool)
        test = learning.inputs.test
        tested = None if test is None else fingerprints(test.inputs).tobytes() + test.labels.tobytes()
        self.notebook.expect({"test data": tested and hashlib.sha256(tested).hexdigest()})
        return learning, pool

    def _options(self) -> dict[str, Any]:
        settings = {name: value for name, value in self.job.settings.to_json().items() if name != "budget"}
        own = [
            op.to_json() if isinstance(op, Policy) else repr(op) if isinstance(op, Step) else name_of(op)
            for op in self.own
        ]
        return {**settings, "method": [self.method.name, self._tuning], "ops": [settings["ops"], *own]}

    @property
    def _tuning(self) -> dict[str, Any]:
        """The method's options, but for the limit on its trials, which may be raised as the budget may."""
        return {key: value for key, value in self.method.options.items() if key != "trials"}

    def _refuse_unsuited(self, learning: Training | Probing) -> None:
        if isinstance(learning, Probing) and self.method.name == ADVERSARY:
            raise InputError("adversarial_autoaugment needs a network, and this is a linear model; leave out --model")
        if isinstance(learning, Probing) and not all(isinstance(op, Step | Policy) for op in self.own):
            raise InputError("your own functions can be measured only with a network; leave out --model")
        if (groups := len(np.unique(learning.inputs.labeled.data.groups))) < _FEWEST_GROUPS:
            raise InputError(f"a search needs at least {_FEWEST_GROUPS} different labelled examples, got {groups}")

    def _set_aside(self, learning: Training | Probing) -> tuple[Dataset, Dataset]:
        """The labels to search on, and those for the check."""
        job, labeled, seed = self.job, learning.inputs.labeled, derive(self.job.settings.seed, 55)
        data, most = labeled.data, _MOST_LABELS
        held = job.held_out(labeled, job.notes)
        if isinstance(learning, Probing):
            affordable = _ENCODED_SHARE * job.clock.left / max(learning.features.seconds_each, 1e-9)
            most = self.notebook.decide("labels", lambda: int(np.clip(affordable, 200, _MOST_LABELS)))
        searched = data[~held].sample(most, seed)
        if len(searched) < (~held).sum():
            job.notes.append(f"The search used a random {len(searched):,} of the {len(data):,} labels.")
        return searched, data[held].sample(most, seed)

    def _clocks(
        self, learning: Training | Probing, scored: dict[str, Dataset], *, extending: bool
    ) -> tuple[Clock, float]:
        """The search's clock, and the seconds that scoring and the report will need at the very end."""
        job, count, share = self.job, sum(map(len, scored.values())), _CHECK_SHARES[type(learning)]
        if isinstance(learning, Training):
            each = learning.network.auditor().cost(learning.inputs.labeled.data).example
        else:
            each = learning.features.seconds_each / 2
        reserve = 1 + 0.01 * job.settings.budget + 3 * each * count
        seconds = job.clock.left - share * job.settings.budget - reserve
        if seconds <= 0 and extending:
            least = format_budget(1.1 * (self.notebook.spent + reserve) / (1 - share))
            raise InputError(f"that budget leaves no time to search further and check again; give at least {least}")
        return Clock(seconds if self.notebook.trials else max(seconds, _LEAST_SHARE * job.settings.budget)), reserve

    def _search(self, bench: Bench, pool: np.ndarray | None, moves: list[Move]) -> Found:
        name, options = self.method.name, self._tuning
        if name == "tanda":
            images = concatenate([bench.subject.data.inputs, *([] if pool is None else [pool])])
            return tanda(bench, images, moves, find_device(self.job.device), **options)
        if name == "fast_autoaugment":
            from safeaug.searches.density import fast_autoaugment  # Only this one needs Optuna.

            return fast_autoaugment(bench, **options)
        others: dict[str, Any] = {
            "random": children.random_search,
            "randaugment": children.randaugment,
            "autoaugment": children.autoaugment,
            ADVERSARY: adversarial_autoaugment,
        }
        return others[name](bench, **options)

    def _cautions(self, bench: Bench, found: Found, seconds: float) -> Iterator[str]:
        job, done, fewest, steps = self.job, len(bench.trials), _FEWEST_TRIALS[self.method.name], bench.subject.steps
        starved = steps is not None and steps < FEWEST_STEPS and self.method.name != "tanda"
        if done < fewest and not starved:
            more = (fewest - done) * np.mean([trial["seconds"] for trial in bench.trials])
            budget = format_budget(max(1.5 * job.settings.budget, 1.5 * (seconds + more)))
            cause, remedy = (
                ("trials option", "Raise it") if done >= bench.most else ("budget", f"Try --budget {budget}")
            )
            yield (
                f"The {cause} was too small to learn anything: it allowed {done} of the {fewest} trials that this "
                f"search needs at least, so the policy is little more than a random draw. {remedy}."
            )
        if starved:
            yield (
                f"The budget was too small to learn anything from training: it gave a child {steps} steps, and "
                f"{FEWEST_STEPS} is the least. Start afresh with a larger --budget, or a smaller --size or --model."
            )
        if found.sequences is not None:
            yield (
                "No policy file can hold a function, so policy.json does without yours. What was measured is the whole "
                "sequences, which safeaug.Sequences.load(folder, functions) opens."
            )
        if job.clock.left < -0.1 * job.settings.budget:
            yield f"The budget was too short: the least took {self.notebook.spent:.0f} s."
