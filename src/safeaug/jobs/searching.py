"""The course of a search: set labels aside, settle what to choose among, search, check, and write."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from safeaug.core.budget import Clock, format_budget
from safeaug.core.dataset import Dataset, assign_folds
from safeaug.core.errors import InputError, listing
from safeaug.core.keys import derive
from safeaug.core.policy import MAX_DEPTH, Policy, Stage, Step
from safeaug.image import crop_flip, random_ops
from safeaug.jobs.job import Job
from safeaug.jobs.learning import choose_learning
from safeaug.jobs.methods import Search
from safeaug.jobs.modalities import IMAGES
from safeaug.jobs.probing import Probing
from safeaug.jobs.search_results import summary, write_search
from safeaug.jobs.training import Training
from safeaug.searches import children
from safeaug.searches.adversarial import adversarial_autoaugment
from safeaug.searches.bench import Bench, Found
from safeaug.searches.check import check
from safeaug.searches.notebook import Notebook
from safeaug.searches.sequences import Move, name_of
from safeaug.searches.space import Space
from safeaug.searches.subjects import FEWEST_STEPS, NetworkSubject, ProbeSubject, Subject
from safeaug.searches.tanda import tanda
from safeaug.train.hardware import find_device
from safeaug.verdicts.intervals import compare
from safeaug.verdicts.scores import score

_CHECK_SHARES = {Training: 0.25, Probing: 0.1}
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
    "adversarial_autoaugment": 50,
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
        self._same_as_before(self._options())
        learning = cast(Training | Probing, choose_learning(job)[0])
        inputs, blank = learning.inputs, job.policy(learning.inputs.labeled)
        self._refuse_unsuited(learning)
        pool = job.read_pool(inputs, 0, _MOST_UNLABELED) if self.method.name == "tanda" else None
        if job.pool_parts and self.method.name != "tanda":
            job.notes.append(f"The unlabeled {job.modality.noun} went unused, since only TANDA learns from them.")
        job.check_fingerprint(inputs, pool)
        self._same_as_before({"data": job.fingerprint})
        if (self.folder / "result.json").exists() and notebook.entries.get("finished", 0) >= job.settings.budget:
            return
        data, held = self._set_aside(learning)
        scored = {"held_out": held, **({} if inputs.test is None else {"test": inputs.test})}
        clock, reserve = self._clocks(learning, scored)

        job.announce(f"Searching; if stopped, go on with --resume --out {self.folder}")
        subject: Subject = (
            NetworkSubject(learning.network.auditor(), data, notebook, clock, seed)
            if isinstance(learning, Training)
            else ProbeSubject(learning.features, data, seed)
        )
        space = self._space(subject, blank)
        bench = Bench(space, subject, notebook, clock, seed, self.method.options["trials"])
        moves = [self._move(space, op) for op in self.own]
        found = self._search(bench, pool, moves)
        policy, seconds = replace(found.policy, name=self.method.name), notebook.spent

        job.announce("Measuring the policy on labels that the search never saw")
        trivial = space.policy(job.policy(inputs.labeled, "trivial").stages)
        rivals = {"found": found.sequences or policy, "trivial": trivial, "none": blank}
        measured, steps = check(
            subject, rivals, scored, seed, Clock(max(job.clock.left - reserve, 0.1 * job.settings.budget))
        )
        self._cautions(bench, found, seconds)
        result = summary(self.method, bench, found, moves, measured, steps, seconds)
        write_search(self.folder, job, inputs, result, policy, found.sequences, notebook.spent)
        notebook.entries["finished"] = job.settings.budget
        notebook.save()

    def _options(self) -> dict[str, Any]:
        settings = {name: value for name, value in self.job.settings.to_json().items() if name != "budget"}
        own = [
            op.to_json() if isinstance(op, Policy) else repr(op) if isinstance(op, Step) else name_of(op)
            for op in self.own
        ]
        return {**settings, "method": str(self.method), "ops": [settings["ops"], *own]}

    def _same_as_before(self, facts: dict[str, Any]) -> None:
        earlier = self.notebook.entries.setdefault("given", {})
        if changed := [name for name, value in facts.items() if earlier.setdefault(name, value) != value]:
            raise InputError(
                f"the search in {self.folder} differs in its {listing(changed)}, so it cannot go on; "
                "give what it was given, or choose another --out"
            )

    def _refuse_unsuited(self, learning: Training | Probing) -> None:
        if isinstance(learning, Probing) and self.method.name == "adversarial_autoaugment":
            raise InputError("adversarial_autoaugment needs a network, and this is a linear model; leave out --model")
        if isinstance(learning, Probing) and not all(isinstance(op, Step | Policy) for op in self.own):
            raise InputError("your own functions can be measured only with a network; leave out --model")
        if (groups := len(np.unique(learning.inputs.labeled.data.groups))) < _FEWEST_GROUPS:
            raise InputError(f"a search needs at least {_FEWEST_GROUPS} different labelled examples, got {groups}")

    def _set_aside(self, learning: Training | Probing) -> tuple[Dataset, Dataset]:
        """The labels to search on, and those for the check."""
        job, labeled, seed = self.job, learning.inputs.labeled, derive(self.job.settings.seed, 55)
        data, most = labeled.data, _MOST_LABELS
        held = job.held_out(labeled, job.notes) if data.classes else assign_folds(data, 5, seed) == 0
        if isinstance(learning, Probing):
            affordable = _ENCODED_SHARE * job.clock.left / max(learning.features.seconds_each, 1e-9)
            most = self.notebook.decide("labels", lambda: int(np.clip(affordable, 200, _MOST_LABELS)))
        searched = data[~held].sample(most, seed)
        if len(searched) < (~held).sum():
            job.notes.append(f"The search used a random {len(searched):,} of the {len(data):,} labels.")
        return searched, data[held].sample(most, seed)

    def _clocks(self, learning: Training | Probing, scored: dict[str, Dataset]) -> tuple[Clock, float]:
        """The search's clock, and the seconds that scoring and the report will need at the very end."""
        job, count, share = self.job, sum(map(len, scored.values())), _CHECK_SHARES[type(learning)]
        if isinstance(learning, Training):
            each = learning.network.auditor().cost(learning.inputs.labeled.data).example
        else:
            each = learning.features.seconds_each / 2
        reserve = 1 + 0.01 * job.settings.budget + 3 * each * count
        seconds = job.clock.left - share * job.settings.budget - reserve
        if seconds <= 0 and "finished" in self.notebook.entries:
            least = format_budget(1.1 * (self.notebook.spent + reserve) / (1 - share))
            raise InputError(f"that budget leaves no time to search further and check again; give at least {least}")
        return Clock(seconds if self.notebook.trials else max(seconds, 0.1 * job.settings.budget)), reserve

    def _space(self, subject: Subject, blank: Policy) -> Space:
        """The ops named; or else for images the papers', and otherwise the audit's at up to twice their magnitudes."""
        job, sample = self.job, subject.data.sample(256, seed=0)
        if job.settings.ops is not None or self.own:
            space = Space(tuple((one.op.name, one.magnitude) for one in job.trials if job.settings.ops), blank)
        elif job.modality is IMAGES:
            space = Space(Space.of(random_ops()).ops, self._base(subject, blank))
        else:
            space = Space(tuple({one.op.name: min(2 * one.magnitude, 1) for one in job.trials}.items()), blank)

        def acts(op: int) -> bool:
            after = subject.copies(sample, space.alone(Stage.of(space.step(op))), 1, 0)[0]
            return bool(((after != sample.inputs) & (after == after)).any())

        active = tuple(op for at, op in enumerate(space.ops) if acts(at))
        idle = [name for name, top in space.ops if (name, top) not in active]
        if not active and not self.own:
            raise InputError(f"there is nothing to search: these ops leave the data as it is: {listing(idle)}")
        if idle and job.settings.ops:
            job.notes.append(f"These ops change nothing in this data, and were left out: {listing(idle)}.")
        return replace(space, ops=active)

    def _base(self, subject: Subject, blank: Policy) -> Policy:
        """For a network, the papers' crop; and their mirroring, unless it hurts, as it does on digits."""
        if isinstance(subject, ProbeSubject):
            return blank
        held, (plain, mirrored) = subject.scored, (crop_flip(flip=flip, fill=blank.fill) for flip in (False, True))

        def mirroring_hurts() -> bool:
            scores = [score(subject.frozen(base)(held.inputs), held.labels) for base in (mirrored, plain)]
            return compare(scores[0], scores[1], held.groups).verdict == "hurts"

        return plain if self.notebook.decide("mirroring hurts", mirroring_hurts) else mirrored

    def _move(self, space: Space, op: Any) -> Move:
        if not isinstance(op, Step | Policy):
            return op
        steps = [op] if isinstance(op, Step) else list(op.steps())
        if len(steps) * self.method.options["length"] > MAX_DEPTH:
            raise InputError(f"sequences of {op} could be longer than the {MAX_DEPTH} steps that a policy may apply")
        return space.alone(Stage.of(*steps))

    def _search(self, bench: Bench, pool: np.ndarray | None, moves: list[Move]) -> Found:
        name, options = self.method.name, {key: one for key, one in self.method.options.items() if key != "trials"}
        if name == "tanda":
            images = np.concatenate([bench.subject.data.inputs, *([] if pool is None else [pool])])
            return tanda(bench, images, moves, find_device(self.job.device), **options)
        if name == "fast_autoaugment":
            from safeaug.searches.density import fast_autoaugment  # Only this one needs Optuna.

            return fast_autoaugment(bench, **options)
        others: dict[str, Any] = {
            "random": children.random_search,
            "randaugment": children.randaugment,
            "autoaugment": children.autoaugment,
            "adversarial_autoaugment": adversarial_autoaugment,
        }
        return others[name](bench, **options)

    def _cautions(self, bench: Bench, found: Found, seconds: float) -> None:
        job, done, fewest, steps = self.job, len(bench.trials), _FEWEST_TRIALS[self.method.name], bench.subject.steps
        if done < fewest:
            more = (fewest - done) * np.mean([trial["seconds"] for trial in bench.trials])
            budget = format_budget(max(1.5 * job.settings.budget, 1.5 * (seconds + more)))
            cause, remedy = (
                ("trials option", "Raise it") if done >= bench.most else ("budget", f"Try --budget {budget}")
            )
            job.notes.append(
                f"The {cause} was too small to learn anything: it allowed {done} of the {fewest} trials that this "
                f"search needs at least, so the policy is little more than a random draw. {remedy}."
            )
        if steps is not None and steps < FEWEST_STEPS and self.method.name != "tanda":
            job.notes.append(
                f"The budget was too small to learn anything from training: it gave a child {steps} steps, and "
                f"{FEWEST_STEPS} is the least. Start afresh with a larger --budget, or a smaller --size or --model."
            )
        if found.sequences is not None:
            job.notes.append(
                "No policy file can hold a function, so policy.json does without yours. What was measured is the whole "
                "sequences, which safeaug.Sequences.load(folder, functions) opens."
            )
        if job.clock.left < -0.1 * job.settings.budget:
            job.notes.append(f"The budget was too short: the least took {self.notebook.spent:.0f} s.")
