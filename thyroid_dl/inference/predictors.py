"""Segmenters as the scorer calls them."""

import time
from collections.abc import Collection, Mapping
from dataclasses import replace

from thyroid_dl.core.labels import Labels
from thyroid_dl.core.scan import Scan
from thyroid_dl.data.cases import Example
from thyroid_dl.data.prompt_corrections import SimulatedUser
from thyroid_dl.evaluation.scorer import Prediction, rough_region
from thyroid_dl.models.segmentation.base import BaseSegmenter
from thyroid_dl.models.segmentation.segmenter import Segmenter


class ModelPredictor:
    """Gives the model the scan, and an interactive one a seeded prompt, but never the reference.

    Attributes:
        names: The model's name for each of the data's labels that it finds.
        is_parallel: False where one case already takes all the cores.
    """

    def __init__(self, model: BaseSegmenter, data_labels: Labels, seed: int, corrections: int = 0) -> None:
        self.model = model.eval() if isinstance(model, Segmenter) else model
        self.names = data_labels.match(model.labels)
        self.is_parallel = model.is_parallel
        self._seed = seed
        self._corrections = corrections

    def predict(self, example: Example) -> Prediction:
        """An interactive method's last. Each label's user corrects once a round, if a mask shows how."""
        if (kind := self.model.prompt_kind) is None:
            return self._predict(example.scan)
        case = example.case
        users = {
            name: SimulatedUser(kind, own, rough_region(example, name), case.rng(self._seed), example.unknown)
            for name, own in self.names.items()
            if case.annotation(name)
        }
        attempts = [self._predict(example.scan, users.values())]
        with_mask = [name for name in users if case.annotation(name) == "mask"]
        for _ in range(self._corrections):
            corrected = [name for name in with_mask if users[name].correct(attempts[-1].regions[name])]
            attempts.append(self._predict(example.scan, users.values()) if corrected else attempts[-1])
        return replace(attempts[-1], attempts=attempts if self._corrections else ())

    def _predict(self, scan: Scan, users: Collection[SimulatedUser] = ()) -> Prediction:
        prompts = [prompt for user in users for prompt in user.prompts]
        started = time.perf_counter()
        found = self.model.predict(scan, prompts)
        return Prediction(
            {name: self.model.labels.region(found.label_map, own) for name, own in self.names.items()},
            {name: [one for one in found.objects if one.label == own] for name, own in self.names.items()},
            seconds=time.perf_counter() - started,
            interactions=sum(user.interactions for user in users) if self.model.prompt_kind else None,
            patch_side=self.model.patch_side,
        )


class PredictorByCase:
    """Gives each case, by its name, to a model of its own, such as the fold that was not fitted on it."""

    def __init__(self, predictors: Mapping[str, ModelPredictor]) -> None:
        first = next(iter(predictors.values()))
        self.model, self.names, self.is_parallel = first.model, first.names, first.is_parallel
        self._predictors = predictors

    def predict(self, example: Example) -> Prediction:
        return self._predictors[example.case.name].predict(example)
