"""How far predicted volumes and largest diameters are from the reference's."""

import math
from typing import Any

import numpy as np
import pandas as pd

from thyroid_dl.core.between_frames import interpolate_between
from thyroid_dl.core.regions import windowed_components
from thyroid_dl.core.track import Track
from thyroid_dl.data.cases import Example
from thyroid_dl.evaluation.measurement.measurements import calipers, volume_ml
from thyroid_dl.evaluation.statistics import UNBOUNDED, summarise

_LIMITS_OF_AGREEMENT_SD = 1.96
_BIASES = {"volume_error_ml": "volume_bias_ml", "diameter_error": "diameter_bias"}


def volume_scores(example: Example, predicted: np.ndarray, reference: np.ndarray) -> dict[str, float]:
    """Both volumes and the signed error; nothing unless the case is a volume or a calibrated sweep."""
    scan = example.scan
    if scan.kind == "volume" and scan.spacing_mm:
        found, wanted = (volume_ml(region, scan.spacing_mm) for region in (predicted, reference))
    elif scan.poses is not None:
        track = Track.around(scan.poses, scan.shape[1:], name=example.case.image)
        both, _ = interpolate_between((np.stack([predicted[i], reference[i]]) for i in track.valid), track)
        found, wanted = (volume_ml(share > 0.5, tuple(track.spacing_mm.tolist())) for share in both)
    else:
        return {}
    return {
        "volume_ml": found,
        "reference_volume_ml": wanted,
        "volume_error_ml": found - wanted if found or wanted else math.nan,
        "volume_error_percent": 100 * (found - wanted) / wanted if wanted else math.nan,
    }


def largest_diameter(region: np.ndarray, spacing: tuple[float, ...]) -> float:
    """The longest caliper distance within one connected component, or 0 if there is none."""
    components = [component for _, component in windowed_components(region)]
    diagonals = [math.hypot(*np.multiply(component.shape, spacing)) for component in components]
    largest = 0.0
    # A noisy mask has hundreds of components, and none is longer than its box's diagonal.
    for index in np.argsort(diagonals)[::-1]:
        if diagonals[index] <= largest:
            break
        lengths, _ = calipers(components[index], spacing)
        largest = max(largest, lengths[0])
    return largest


def diameter_scores(
    predicted: np.ndarray, reference: np.ndarray, spacing: tuple[float, ...]
) -> dict[str, float]:
    """Both diameters and the signed error, for an image or a volume, in the unit of the distances."""
    found, wanted = (largest_diameter(region, spacing) for region in (predicted, reference))
    error = found - wanted if found or wanted else math.nan
    return {"diameter": found, "reference_diameter": wanted, "diameter_error": error}


def size_summary(rows: pd.DataFrame) -> dict[str, Any]:
    """The mean absolute errors, and Bland and Altman's biases with their limits of agreement."""
    summary = {}
    for column in rows.filter(["volume_error_percent", "volume_error_ml", "diameter_error"]):
        summary[f"absolute_{column}"] = summarise(rows[column].abs(), rows["subject"], UNBOUNDED)
        if column in _BIASES:
            bias = summarise(rows[column], rows["subject"], (-math.inf, math.inf))
            summary[_BIASES[column]] = bias | {"limits_of_agreement": _limits_of_agreement(rows[column])}
    return summary


def _limits_of_agreement(errors: pd.Series) -> list[float] | None:
    if errors.count() < 2:
        return None
    return [float(errors.mean() + sign * _LIMITS_OF_AGREEMENT_SD * errors.std()) for sign in (-1, 1)]
