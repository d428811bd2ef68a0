"""The baselines that classify patches by their texture: `ar`, `hosa` and `ar_hosa`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from thyroid_dl.classical.texture import method
from thyroid_dl.classical.texture.classifiers import make_classifier
from thyroid_dl.classical.texture.features import EXTRACTORS, measure_texture
from thyroid_dl.classical.texture.method import Texture, TextureParameters
from thyroid_dl.core.labels import Labels
from thyroid_dl.core.prompt import Prompt
from thyroid_dl.core.scan import Scan
from thyroid_dl.data.cases import Example
from thyroid_dl.data.loading.store import cache_folder
from thyroid_dl.errors import InputError
from thyroid_dl.models.baselines.learning import LearningBaseline
from thyroid_dl.models.fitted_model import SKLEARN_TYPES

# A frame's texture, and each label's coverage of its cells.
LabelledFrame = tuple[Texture, dict[str, np.ndarray]]


class TextureBaseline(LearningBaseline):
    """Patches classified by their texture, with one classifier and one threshold for each label.

    The autoregressive features are those of Illanes et al. (2019),
    https://doi.org/10.1371/journal.pone.0211215, and the classifiers those of Poudel et al. (2019),
    https://doi.org/10.1109/ACCESS.2019.2923547. The bispectral features are from chapter D of Poudel (2019).

    Only training frames are cached: the time of a prediction is its true cost, and it leaves nothing behind.

    Args:
        classifier_options: scikit-learn's parameters, under the name of the classifier that they are for.

    Example:
        >>> thyroid_dl.train("model=hosa", "model.classifier=svm", output="runs/hosa")
    """

    stored_types = SKLEARN_TYPES

    def __init__(
        self,
        labels: Labels,
        features: Sequence[str],
        classifier: str,
        classifier_options: Mapping[str, Mapping[str, Any]],
        parameters: TextureParameters,
    ) -> None:
        super().__init__(labels)
        if not features or not set(features) <= EXTRACTORS.keys():
            raise InputError(
                f"model.features is {features}. Use a list of {', '.join(EXTRACTORS)}, as in [ar,hosa]."
            )
        self.extractors = [EXTRACTORS[name] for name in features]
        self.classifier = classifier
        self.classifier_options = classifier_options
        self.params = parameters
        self.patch_side = parameters.grid.size
        # A wrong name should stop the command before any feature is measured.
        for name in (classifier, *classifier_options):
            self._unfitted(name, seed=0)

    def _unfitted(self, name: str, seed: int) -> Pipeline:
        return make_classifier(name, self.classifier_options.get(name, {}), seed)

    def gather(self, example: Example, rng: np.random.Generator) -> list[LabelledFrame]:
        grid, cache_dir = self.params.grid, cache_folder() / "texture"
        regions = {name: example.region(name) for name in self.labels.names}
        return [
            (
                measure_texture(example.scan.pixels[frame], grid, self.extractors, cache_dir),
                {name: grid.coverage(region[frame]) for name, region in regions.items()},
            )
            for frame in np.ndindex(example.scan.shape[:-2])
        ]

    def fit(self, gathered: list[list[LabelledFrame]], rng: np.random.Generator) -> list[dict[str, Any]]:
        textures, coverages = zip(*(frame for case in gathered for frame in case), strict=True)
        fitted = []
        for name in self.labels.names:
            classifier = self._unfitted(self.classifier, seed=int(rng.integers(2**31)))
            try:
                threshold = method.learn(textures, [c[name] for c in coverages], classifier, self.params, rng)
            except (InputError, ValueError) as error:
                raise InputError(f"The {self.classifier} classifier cannot learn {name}. {error}") from error
            fitted.append({"classifier": classifier, "threshold": threshold})
        return fitted

    def segment_frame(self, scan: Scan, prompts: Sequence[Prompt]) -> np.ndarray:
        grid = self.params.grid
        measured = measure_texture(scan.pixels, grid, self.extractors)
        by_label = [method.segment(measured, **fit, params=self.params) for fit in self.fitted]
        return np.array([grid.paint(cells, scan.shape) for cells in by_label])
