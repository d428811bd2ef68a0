"""The AR and HOSA features of one patch, step by step as the thesis has them. No product code is used."""

import numpy as np
import pywt
from scipy.linalg import solve_toeplitz
from scipy.stats import entropy

ORDERS = {"LF": 100, "MF": 50, "HF": 30, "TB": 80}

# ER5 to ER30 of Table C.1, as (band, traversal) over (band, traversal).
RATIOS = [
    (("HF", 1), ("TB", 1)),
    (("HF", 2), ("TB", 1)),
    (("MF", 1), ("TB", 1)),
    (("MF", 2), ("TB", 2)),
    *[(("LF", i), ("TB", i)) for i in (2, 3, 4)],
    *[(("LF", 1), ("HF", i)) for i in (2, 3, 4)],
    *[(("LF", 2), ("HF", i)) for i in (1, 2, 3, 4)],
    *[(source, ("HF", i)) for source in [("LF", 3), ("LF", 4), ("MF", 1), ("MF", 2)] for i in (2, 3, 4)],
]


def zigzag(patch):
    rows = patch.copy()
    rows[1::2] = patch[1::2, ::-1]
    return rows.ravel()


def spiral(patch):
    values = []
    for ring in range((len(patch) + 1) // 2):
        inner = patch[ring : len(patch) - ring, ring : len(patch) - ring]
        values += [*inner[0], *inner[1:, -1], *inner[-1, -2::-1], *inner[-2:0:-1, 0]]
    return np.array(values)


def bands(signal):
    """Sums of wavelet details. Mirroring the signal keeps its two ends from meeting."""
    mirrored = np.concatenate([signal, signal[::-1]])
    _, *details = pywt.mra(mirrored, "db4", level=5, transform="swt")
    d5, d4, d3, d2, d1 = (detail[: len(signal)] for detail in details)
    return {"LF": d3 + d4 + d5, "MF": d2, "HF": d1, "TB": d1 + d2 + d3 + d4 + d5}


def ar_model(signal, order):
    lags = np.correlate(signal, signal, "full")[len(signal) - 1 :][: order + 1] / len(signal)
    lags[0] = lags[0] * (1 + 1e-6) + 1e-12
    coefficients = np.append(1, solve_toeplitz(lags[:-1], -lags[1:]))
    return coefficients, coefficients @ lags


def ar_spectrum(model, steps):
    coefficients, noise_variance = model
    return noise_variance / np.abs(np.fft.rfft(coefficients, 2 * steps)) ** 2


def peak_share(spectrum):
    peak = spectrum.argmax()
    slope = np.diff(spectrum)
    onset = max(np.flatnonzero(slope[:peak] < 0) + 1, default=0)
    offset = min(np.flatnonzero(slope[peak:] > 0) + peak, default=len(slope))
    return spectrum[onset : offset + 1].sum() / spectrum.sum()


def ar_features(patch):
    patch = patch.astype(float) - patch.mean(dtype=float)
    signals = [zigzag(patch), zigzag(patch.T), spiral(patch), spiral(patch.T)]
    models = {
        (band, number): ar_model(narrowband, ORDERS[band])
        for number, signal in enumerate(signals, start=1)
        for band, narrowband in bands(signal).items()
    }
    # Sharp peaks need this many steps for the integral to be right to 1e-5.
    energy = {name: np.trapezoid(ar_spectrum(model, 8192)) for name, model in models.items()}
    peaks = [peak_share(ar_spectrum(models[band, 1], 256)) for band in ("HF", "MF", "LF", "TB")]
    return np.log(peaks + [energy[above] / energy[below] for above, below in RATIOS])


def hosa_features(patch):
    spectra = [np.fft.fft(line, 32) for line in [*patch.astype(float), *patch.T.astype(float)]]
    bispectrum = {}
    for f1 in range(1, 16):
        for f2 in range(1, min(f1, 16 - f1) + 1):
            value = np.mean([x[f1] * x[f2] * x[f1 + f2].conjugate() for x in spectra])
            bispectrum[f1, f2] = value if abs(value) >= 1e-9 else 1e-9
    values = np.array(list(bispectrum.values()))
    magnitudes = np.abs(values)
    diagonal = {f: np.log(abs(bispectrum[f, f])) for f in range(1, 9)}
    phases, _ = np.histogram((np.angle(values) + np.pi / 16) % (2 * np.pi), 16, (0, 2 * np.pi))
    return np.array(
        [
            *np.log([magnitudes.mean(), magnitudes.max(), magnitudes.min()]),
            np.log(magnitudes).sum(),
            sum(diagonal.values()),
            sum(f * value for f, value in diagonal.items()),
            entropy(phases),
            *[entropy(magnitudes**power) for power in (1, 2, 3)],
        ]
    )
