"""Classical classifiers of features that are measured on each nodule, and the two trivial baselines."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from thyroid_dl.classical.nodule_measures import MEASURES, nodule_texture
from thyroid_dl.classical.radiomics import radiomics
from thyroid_dl.classical.texture.classifiers import class_logits, fit_classes, make_classifier
from thyroid_dl.classical.texture.features import EXTRACTORS, cached
from thyroid_dl.core.labels import Labels
from thyroid_dl.core.nodules import Nodule
from thyroid_dl.data.loading.store import cache_folder
from thyroid_dl.data.transforms.nodule_crop import NoduleCrop
from thyroid_dl.errors import InputError
from thyroid_dl.models.classification.classifier import Classifier
from thyroid_dl.models.fitted_model import SKLEARN_TYPES, FittedModel

_BOX, _DEEP = "box", "deep"
_MEASURING_CODE = (Nodule, radiomics, nodule_texture, type(EXTRACTORS["ar"]), type(EXTRACTORS["hosa"]))

# Each nodule's features and the number of its class.
Gathered = list[tuple[np.ndarray, int]]


class NoduleFeatures(FittedModel, Classifier):
    """Features of each nodule, into one of the eight classifiers of Poudel (2019).

    Only training nodules are cached: the time of a prediction is its true cost, and it leaves nothing behind.

    Args:
        features: Any of `ar`, `hosa`, `radiomics`, `deep` and `box`.
        classifier_options: scikit-learn's parameters, under the name of the classifier that they are for.
        view: What the encoder of the `deep` features is shown.
        deep: Builds that encoder, a `FeatureExtractor`, given its `size`.

    Example:
        thyroid-dl train model=nodule_features 'model.features=[ar,hosa]' model.classifier=svm data=tn5000 ...
    """

    stored_types = SKLEARN_TYPES

    def __init__(
        self,
        labels: Labels,
        features: Sequence[str],
        classifier: str = "random_forest",
        classifier_options: Mapping[str, Mapping[str, Any]] | None = None,
        view: NoduleCrop | None = None,
        deep: Any = None,
    ) -> None:
        super().__init__(labels)
        if not features or not set(features) <= {*MEASURES, _DEEP, _BOX}:
            raise InputError(
                f"model.features is {features}. Use a list of {', '.join(MEASURES)}, deep or box."
            )
        self.features, self.classifier = list(dict.fromkeys(features)), classifier
        self.classifier_options = classifier_options or {}
        self.crop = view or NoduleCrop(96)
        self.encoder = deep(size=self.crop.size, key="model.deep") if _DEEP in features else None
        # A wrong name should stop the command before any feature is measured.
        for name in (classifier, *self.classifier_options):
            make_classifier(name, self.classifier_options.get(name, {}), seed=0)

    def gather(self, nodules: Sequence[Nodule], rng: np.random.Generator) -> Gathered:
        if not nodules:
            return []
        table = self._table([one.at_most(self.outline) for one in nodules], _measured_once)
        return list(zip(table, self.class_numbers(nodules), strict=True))

    def fit(self, gathered: list[Gathered], rng: np.random.Generator) -> Any:
        table, numbers = map(np.array, zip(*(row for rows in gathered for row in rows), strict=True))
        options = self.classifier_options.get(self.classifier, {})
        classifier = make_classifier(self.classifier, options, seed=int(rng.integers(2**31)))
        try:
            return fit_classes(classifier, table, numbers)
        except ValueError as error:
            raise InputError(f"The {self.classifier} classifier cannot be fitted. {error}") from error

    def logits(self, nodules: Sequence[Nodule]) -> np.ndarray:
        return class_logits(self.fitted, self._table(nodules, _measured), len(self.labels))

    def _table(self, nodules: Sequence[Nodule], measure: Callable[[Nodule, str], np.ndarray]) -> np.ndarray:
        columns = []
        for name in self.features:
            if name == _DEEP:
                assert self.encoder is not None
                columns.append(
                    self.encoder.describe(np.array([self.crop.crop(one) for one in nodules]) / 255)
                )
            elif name == _BOX:
                columns.append([list(one.geometry().values()) for one in nodules])
            else:
                columns.append([measure(one, name) for one in nodules])
        return np.hstack(columns)


class BoxOnly(NoduleFeatures):
    """A trivial baseline: a random forest on the box's size, shape and place, which sees no echo.

    Example:
        thyroid-dl evaluate model=box_only data=tn5000 data.root=tn5000
    """

    is_floor = True

    def __init__(self, labels: Labels) -> None:
        super().__init__(labels, [_BOX], classifier_options={"random_forest": {"n_estimators": 100}})


class MajorityClass(FittedModel, Classifier):
    """A trivial baseline: every nodule gets the frequencies of the classes in train.

    Example:
        thyroid-dl evaluate model=majority_class data=tn5000 data.root=tn5000
    """

    is_floor = True

    def gather(self, nodules: Sequence[Nodule], rng: np.random.Generator) -> np.ndarray:
        return self.class_numbers(nodules)

    def fit(self, gathered: list[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        return np.bincount(np.concatenate(gathered), minlength=len(self.labels))

    def logits(self, nodules: Sequence[Nodule]) -> np.ndarray:
        return np.tile(np.log(self.fitted + 1e-9), (len(nodules), 1))


def _measured(nodule: Nodule, name: str) -> np.ndarray:
    return np.array(list(MEASURES[name](nodule).values()), float)


def _measured_once(nodule: Nodule, name: str) -> np.ndarray:
    about = repr((name, nodule.pixels.shape, nodule.window, nodule.field, nodule.pixel_aspect))
    recipe = about.encode() + nodule.pixels.tobytes() + nodule.region.tobytes()
    return cached(cache_folder() / "nodules", recipe, _MEASURING_CODE, lambda: _measured(nodule, name))
