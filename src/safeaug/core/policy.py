"""Policies: immutable descriptions of random augmentation, stored as versioned JSON."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from functools import cache, cached_property
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType
from typing import Any

from safeaug.core.errors import InputError, unknown
from safeaug.core.op import Op
from safeaug.core.paths import Place, expanded
from safeaug.core.plan import Sampler
from safeaug.core.words import Words

FORMAT_VERSION = 2  # A policy that spares no class is written as format 1, which has no other difference.
MAX_FILE_BYTES = 8 << 20
MAX_DEPTH = 256
MODALITIES = ("image", "table", "text")
_NO_WORDS = Words()


@cache
def _module(name: str) -> ModuleType:
    """A module such as that of a modality's `OPS` and `apply`, found by name so that the core depends on none."""
    return import_module(f"safeaug.{name}")


def unit(value: Any, what: str) -> float:
    """`value`, if it is a number from 0 to 1."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{what} must be a number from 0 to 1, got {value!r}")
    return float(value)


def _names(values: Any, what: str) -> tuple[str, ...]:
    if not isinstance(values, tuple | list) or not all(isinstance(value, str | Integral) for value in values):
        raise InputError(f"{what} must be a list of names, got {values!r:.80}")
    return tuple(map(str, values))


@dataclass(frozen=True)
class Step:
    """Apply `op` with `probability`, at a magnitude drawn uniformly from the range (low, high).

    Images of the classes named in `spares` skip it.
    """

    op: str
    magnitude: tuple[float, float] = (1.0, 1.0)
    probability: float = 1.0
    spares: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "spares", _names(self.spares, f"the classes that {self.op} spares"))
        ends = self.magnitude if isinstance(self.magnitude, tuple | list) else (self.magnitude,) * 2
        span = tuple(unit(end, f"the magnitude of {self.op}") for end in ends)
        if len(span) != 2 or span[0] > span[1]:
            raise InputError(f"the magnitude of {self.op} must be a number or a range (low, high), got {ends!r}")
        object.__setattr__(self, "magnitude", span)
        object.__setattr__(self, "probability", unit(self.probability, f"the probability of {self.op}"))

    @classmethod
    def up_to(cls, op: Op, magnitude: float, probability: float = 1.0) -> Step:
        """The usual reading of one magnitude: anywhere between the two directions of a signed op, else exactly it."""
        return cls(op.name, (0.0 if op.kind == "signed" else magnitude, magnitude), probability)


@dataclass(frozen=True)
class Stage:
    """Pick one of `choices` per example, in proportion to `weights` (equally if None), and run its steps in order.

    An empty choice leaves the example alone.
    """

    choices: tuple[tuple[Step, ...], ...]
    weights: tuple[float, ...] | None = None

    def __post_init__(self) -> None:
        choices = tuple(tuple(choice) if isinstance(choice, Iterable) else (None,) for choice in self.choices)
        if not all(isinstance(step, Step) for choice in choices for step in choice):
            raise InputError("each choice of a stage must be a list of steps, as in Stage([[Step('hflip')], []])")
        object.__setattr__(self, "choices", choices)
        if not self.choices:
            raise InputError("a stage needs at least one choice")
        if self.weights is not None:
            weights = tuple(map(float, self.weights))
            if len(weights) != len(self.choices) or min(weights) < 0 or not 0 < sum(weights) < float("inf"):
                raise InputError(f"a stage needs one finite weight of 0 or more per choice, not all 0; got {weights}")
            object.__setattr__(self, "weights", weights)

    @classmethod
    def of(cls, *steps: Step) -> Stage:
        """A stage with nothing to choose: it runs `steps` in order."""
        return cls((steps,))


@dataclass(frozen=True)
class Policy:
    """Stages applied in order, with every decision and parameter drawn afresh for each example.

    `fill` is the colour, as a grey level or (red, green, blue) from 0 to 255, of pixels that an image op uncovers.
    `words` are a text policy's protected words and its sources of new ones. `classes` names the classes in
    order, so that steps which spare some can be given class indices.

    >>> import numpy as np
    >>> mirror = Policy((Stage.of(Step("hflip")),))
    >>> mirror(np.array([[1, 2, 3, 4]], dtype=np.uint8))
    array([[4, 3, 2, 1]], dtype=uint8)
    """

    stages: tuple[Stage, ...] = ()
    name: str = "custom"
    modality: str = "image"
    fill: int | tuple[int, int, int] = 0
    words: Words = _NO_WORDS
    classes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", _names(self.classes, "a policy's classes"))
        object.__setattr__(self, "stages", tuple(self.stages))
        if not all(isinstance(stage, Stage) for stage in self.stages):
            raise InputError("a policy is a list of stages, as in Policy([Stage.of(Step('hflip'))])")
        if not isinstance(self.name, str):
            raise InputError(f"a policy's name must be text, got {self.name!r}")
        if self.modality not in MODALITIES:
            raise unknown("modality", self.modality, MODALITIES)
        for step in self.steps():
            if step.op not in self.known_ops:
                raise unknown("op", step.op, self.known_ops)
        if sum(max(1, *map(len, stage.choices)) for stage in self.stages) > MAX_DEPTH:
            raise InputError(f"a policy may apply at most {MAX_DEPTH} steps to one example")
        levels = tuple(self.fill) if isinstance(self.fill, tuple | list) else (self.fill,)
        if len(levels) not in (1, 3) or not all(isinstance(v, Integral) and 0 <= int(v) <= 255 for v in levels):
            raise InputError(f"fill must be a whole grey level from 0 to 255, or three for RGB; got {self.fill!r}")
        object.__setattr__(self, "fill", tuple(map(int, levels)) if len(levels) == 3 else int(levels[0]))
        if not isinstance(self.words, Words):
            object.__setattr__(self, "words", Words(**_checked(Words, self.words)))
        if self.words != _NO_WORDS and self.modality != "text":
            raise InputError(f"only a text policy has words, and this one is for {self.modality} data")
        if self.spared and self.modality != "image":
            raise InputError(f"only an image policy can spare classes, and this one is for {self.modality} data")

    def __call__(
        self,
        inputs: Any,
        *labels: Any,
        seed: int | None = None,
        epoch: int = 0,
        index: Any = 0,
        view: int = 0,
        threads: int | None = None,
    ) -> Any:
        """Augment one example or a batch, and return the same type. The input is left as it was.

        Without `seed`, each call draws afresh. With it, an example's draw depends on (`seed`, `epoch`, its index,
        `view`) and nothing else. `index` is one index per example, or the first of a consecutive run.
        `threads` defaults to all cores for large batches, and to one inside a worker process.
        Class `labels`, which torchvision's `v2.Compose` passes along, are returned after the augmented inputs.
        A step that spares some classes needs them, and without them is skipped.

        A table policy takes rows `X`, or `X, y`. The rows given set the scales and supply the partners of `mix` and
        `resample`, so its results do depend on the batch.

        A text policy takes a string, or strings in a list, tuple, array or Series; or lists of tokens and lists of
        their tags, which come back aligned. One tagged sentence is a batch of one: `policy([tokens], [tags])`.
        """
        apply = _module(self.modality).apply
        if self.modality != "image":
            return apply(self, inputs, *labels, seed=seed, epoch=epoch, index=index, view=view)
        return apply(self, inputs, *labels, seed=seed, epoch=epoch, index=index, view=view, threads=threads)

    def __add__(self, other: Policy) -> Policy:
        """This policy and then `other`. They share the fill, the words and the classes that either has set."""
        if not isinstance(other, Policy):
            return NotImplemented
        if self.modality != other.modality:
            raise InputError(f"cannot join policies for different kinds of data, {self.modality} and {other.modality}")
        for what, mine, theirs in (("fills", self.fill, other.fill), ("classes", self.classes, other.classes)):
            if mine and theirs and mine != theirs:
                raise InputError(f"cannot join policies with different {what}, {mine!r:.80} and {theirs!r:.80}")
        name, fill = f"{self.name} + {other.name}", self.fill or other.fill
        words, classes = self.words | other.words, self.classes or other.classes
        return Policy(self.stages + other.stages, name, self.modality, fill, words, classes)

    def __str__(self) -> str:
        ops = ", ".join(dict.fromkeys(step.op for step in self.steps()))
        return f"{self.name} ({ops or 'no augmentation'})"

    def _repr_html_(self) -> str:
        return _module("report.notebook").policy_html(self)

    @property
    def known_ops(self) -> Mapping[str, Op]:
        """Every op of this policy's modality, by name."""
        return _module(self.modality).OPS

    def steps(self) -> Iterator[Step]:
        """Every step of every choice, in order."""
        return (step for stage in self.stages for choice in stage.choices for step in choice)

    @cached_property
    def spared(self) -> frozenset[str]:
        """The classes that any step spares."""
        return frozenset(name for step in self.steps() for name in step.spares)

    def for_class(self, label: Any) -> Policy:
        """What the policy does to one class: its name, or else its index. None is any class, so it is spared all."""
        label = int(label) if isinstance(label, float) and label.is_integer() else label
        indexed = isinstance(label, Integral) and 0 <= int(label) < len(self.classes)
        name = self.classes[int(label)] if indexed else str(label)
        if name != str(label) and str(label) in self.classes:
            raise InputError(
                f"the label {label} could be the class '{label}' or the index of {name!r}; give names as strings, "
                "as in [policy.classes[index] for index in labels]"
            )
        return self._variants[None if label is None else name if name in self.spared else ()]

    @cached_property
    def _variants(self) -> dict[Any, Policy]:
        def variant(names: frozenset[str]) -> Policy:
            def settled(step: Step) -> Step:
                return replace(step, spares=(), probability=step.probability * names.isdisjoint(step.spares))

            stages = (
                Stage(tuple(tuple(map(settled, steps)) for steps in one.choices), one.weights) for one in self.stages
            )
            return replace(self, stages=tuple(stages))

        each = {name: variant(frozenset([name])) for name in self.spared}
        return {**each, None: variant(self.spared), (): variant(frozenset())}

    @cached_property
    def sampler(self) -> Sampler:
        """This policy as tables, from which a batch's draws are made at once."""
        return Sampler(self.stages)

    def to_dict(self) -> dict[str, Any]:
        """The JSON form. It holds only the words that are set, and a corpus only if a step reads it."""
        words = self.words if "tfidf" in self.sampler.ops else replace(self.words, corpus=None)
        version = FORMAT_VERSION if self.spared else 1
        kept = replace(self, words=words, classes=self.classes if self.spared else ())
        stored = {"format_version": version, **asdict(kept, dict_factory=_without_empty_names)}
        given = {name: value for name, value in stored.pop("words").items() if value}
        return {**stored, "words": given} if given else stored

    def to_json(self) -> str:
        """The text of a policy file, with one stage to a line."""
        stored = self.to_dict()
        stages = ",".join(f"\n {json.dumps(stage)}" for stage in stored.pop("stages"))
        return f'{json.dumps(stored)[:-1]}, "stages": [{stages}\n]}}\n'

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> Policy:
        """Rebuild a policy from its JSON form. An unknown key or op is an error that names it."""
        if not isinstance(stored, Mapping) or "format_version" not in stored or "stages" not in stored:
            raise InputError("this is not a policy: it needs the keys 'format_version' and 'stages'")
        if stored["format_version"] not in (1, FORMAT_VERSION):
            raise InputError(f"this release cannot read policy format {stored['format_version']!r}; upgrade safeaug")

        def stage(entry: Mapping[str, Any]) -> Stage:
            choices = _checked(Stage, entry)["choices"]
            steps = tuple(tuple(Step(**_checked(Step, step)) for step in choice) for choice in choices)
            return Stage(steps, entry.get("weights"))

        options = _checked(cls, {key: value for key, value in stored.items() if key != "format_version"})
        try:
            return cls(**{**options, "stages": tuple(map(stage, options["stages"]))})
        except InputError:
            raise
        except (TypeError, KeyError, ValueError, OverflowError) as error:
            raise InputError(f"the policy is malformed: {error!r}") from error

    def save(self, path: Place) -> None:
        """Write the policy as JSON."""
        expanded(path).write_text(self.to_json(), encoding="utf-8")

    @classmethod
    def load(cls, path: Place) -> Policy:
        """Read a policy file, or the policy of a run folder."""
        file = expanded(path) / "policy.json" if expanded(path).is_dir() else expanded(path)
        try:
            if file.stat().st_size > MAX_FILE_BYTES:
                raise InputError(f"a policy file may be at most {MAX_FILE_BYTES >> 20} MiB")
            return cls.from_dict(json.loads(file.read_bytes()))
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"cannot read the policy {file}: {getattr(error, 'strerror', error)}") from error


def chained(
    ops: Sequence[str], magnitude: float | tuple[float, float], probability: float, modality: str, fill: Any = 0
) -> Policy:
    """What each modality's `chain` returns: every op, in order."""
    known = _module(modality).OPS
    for name in ops:
        if not isinstance(name, str) or name not in known:
            raise unknown("op", name, known)
    if isinstance(magnitude, tuple | list):
        steps = [Step(name, magnitude, probability) for name in ops]
    else:
        steps = [Step.up_to(known[name], magnitude, probability) for name in ops]
    return Policy((Stage.of(*steps),), "chain", modality, fill)


def _without_empty_names(items: list[tuple[str, Any]]) -> dict[str, Any]:
    return {key: value for key, value in items if value or key not in ("spares", "classes")}


def _checked(kind: Any, entry: Any) -> Mapping[str, Any]:
    """Return `entry` if it is a mapping whose keys are all fields of the dataclass `kind`."""
    what, names = kind.__name__.lower(), [field.name for field in fields(kind)]
    if not isinstance(entry, Mapping):
        raise InputError(f"a {what} must be a JSON object, got {entry!r:.80}")
    for key in entry:
        if key not in names:
            raise unknown(f"{what} option", key, names)
    return entry
