"""Which cases are scored, for any task: those of a split in each set, and none that a run learnt from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from thyroid_dl.config.keys import Config
from thyroid_dl.data.cases import Case
from thyroid_dl.data.module import DataModule
from thyroid_dl.data.splitting.splits import SPLIT_WORDS
from thyroid_dl.errors import InputError, bullet_list
from thyroid_dl.runs.folder import RunRecord, is_finished

OUT_OF_FOLD = "out_of_fold"


@dataclass(frozen=True, eq=False)
class ScoredSet:
    """The scored cases of one set, which has a name only in a mix. `external`: no run has seen the set."""

    name: str | None
    data: DataModule
    split: str
    cases: Sequence[Case]
    external: bool = False


@dataclass(frozen=True)
class SetEvaluator:
    """What `train`, `evaluate` and `compare` share. A subclass's `evaluate_...` methods fill a folder."""

    data: DataModule
    sets: Sequence[ScoredSet]
    config: Config

    @cached_property
    def by_name(self) -> dict[str, Case]:
        return {case.name: case for one in self.sets for case in one.cases}

    def metrics(
        self, about: dict[str, Any], sets: dict[str | None, Any], is_trivial: bool, runs: Sequence[RunRecord]
    ) -> dict[str, Any]:
        """metrics.json, from what is said of the method and each set's part. `runs` are where it learnt."""
        if None in sets:
            about = about | {"data": _data_name(self.config["data"])}
        flags = {
            "trivial": is_trivial,
            "saw_only_phantom": any(
                run.saw_only_phantom and one.data.is_external(run.seen) for run in runs for one in self.sets
            ),
            "unfinished": not all(is_finished(run.path) for run in runs),
        }
        about = about | {flag: True for flag, is_so in flags.items() if is_so}
        return about | sets.get(None, {"sets": sets}) | {"left_out": self._left_out()}

    def _left_out(self) -> list[dict[str, str]]:
        left_out = [{"case": case.case, "reason": case.reason} for case in self.data.left_out]
        reason = "Its subject joined the data after training, and is in none of the run's splits."
        for own in (one.data for one in self.sets if one.split != "all"):
            placed = {case.name for case in own.split_cases}
            left_out += [{"case": c.name, "reason": reason} for c in own.listed_cases if c.name not in placed]
        return left_out


def _data_name(spec: Config) -> str:
    """Its folder's name, without the path, or `phantom`."""
    if not spec.get("root"):
        return str(spec["_target_"]).rpartition(".")[2].lower()
    root = Path(spec["root"]).resolve()
    return f"{root.parent.name}/{root.name}" if root.is_file() else root.name


def sets_of(data: DataModule) -> dict[str | None, DataModule]:
    return {name: data.only_set(name) for name in data.set_names} or {None: data}


def by_set(data: DataModule, split: str, cases: Sequence[Case]) -> list[ScoredSet]:
    """These cases, in the sets that have any of them."""
    sets = [
        ScoredSet(name, own, split, [case for case in cases if case.dataset == name])
        for name, own in sets_of(data).items()
    ]
    return [one for one in sets if one.cases]


def with_splits_of(runs: Sequence[RunRecord], data: DataModule) -> DataModule:
    """A run's own data come before those that it has only inherited, so they decide."""
    numbered = [pair for run in runs for pair in enumerate(run.seen)]
    return data.with_earlier_splits([seen for _, seen in sorted(numbered, key=lambda pair: pair[0])])


def choose_sets(
    data: DataModule, split: str | None, runs: Sequence[RunRecord], will_fit: bool = False
) -> list[ScoredSet]:
    """The cases of `split` in each set. By default that is test, or all of a set that no run has seen."""
    sets = []
    for name, own in sets_of(data).items():
        external = bool(runs) and not will_fit and all(own.is_external(run.seen) for run in runs)
        chosen = str(split or ("all" if external else "test")).lower()
        chosen = SPLIT_WORDS.get(chosen, chosen)
        cases = own.cases(chosen)
        # Data that are all training cases have no test split either, but the leak is the thing to name.
        suspects = cases if cases or own.cases("val") else own.listed_cases
        for run in runs:
            if chosen != "train" or own.is_external(run.seen):
                fix = "Score held-out cases, or ask for the training score with split=train"
                refuse_fitted(run, own, suspects, fix)
            if chosen == "test" or own.is_external(run.seen):
                _refuse_val(run, own, cases)
        if will_fit and chosen == "all":
            raise InputError("split=all holds the cases that the models would be fitted on. Use val or test.")
        sets.append(ScoredSet(name, own, chosen, cases or own.required_cases(chosen), external))
    return sets


def refuse_fitted(run: RunRecord, data: DataModule, scored: Sequence[Case], fix: str) -> None:
    if leaks := data.fitted_on(run.seen, scored):
        raise InputError(
            f"{run.path} was fitted on these, so their score would flatter it. {fix}:{bullet_list(leaks)}"
        )


def _refuse_val(run: RunRecord, data: DataModule, scored: Sequence[Case]) -> None:
    if leaks := data.fitted_on(run.seen, scored, split="val"):
        raise InputError(
            f"These were in the val split of {run.path}, which chose its weights and settings, so they are "
            f"neither test cases nor external. Leave them out, or use split=val on its own data:"
            + bullet_list(leaks)
        )
