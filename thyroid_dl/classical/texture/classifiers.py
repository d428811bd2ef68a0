"""The eight classifiers of Poudel (2019, section 3.3.2 and Table E.4), for any number of classes."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import expit
from sklearn.base import BaseEstimator
from sklearn.cluster import KMeans
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from thyroid_dl.errors import InputError, nearest

_LEAST_PROBABILITY = 1e-3

CLASSIFIERS: dict[str, Callable[[], BaseEstimator]] = {
    "kmeans": partial(KMeans, n_clusters=2, n_init=4),
    "naive_bayes": GaussianNB,
    "adaboost": AdaBoostClassifier,
    "lda": LinearDiscriminantAnalysis,
    "bagging": partial(BaggingClassifier, n_estimators=50),
    "svm": partial(SVC, C=0.7),
    "ann": partial(MLPClassifier, (15, 15), max_iter=30, learning_rate_init=3e-3, alpha=0.01),
    "random_forest": partial(
        RandomForestClassifier, 200, max_depth=10, min_samples_split=4, min_samples_leaf=2
    ),
}


def make_classifier(name: str, options: Mapping[str, Any], seed: int) -> Pipeline:
    """A classifier of standardised features. `options` are scikit-learn's own parameters."""
    if name not in CLASSIFIERS:
        raise InputError(f"There is no classifier {name!r}. {nearest(name, CLASSIFIERS)}")
    classifier = CLASSIFIERS[name]()
    known = classifier.get_params()
    for option in options.keys() - known.keys():
        raise InputError(f"The classifier {name} has no option {option!r}. {nearest(option, known)}")
    if "random_state" in known:
        classifier.set_params(random_state=seed)
    return make_pipeline(StandardScaler(), classifier.set_params(**options))


def fit_classes(classifier: Pipeline, features: np.ndarray, classes: np.ndarray) -> Pipeline:
    """K-means ignores the class numbers while it clusters. They only decide which cluster is which class."""
    last, count = classifier[-1], classes.max() + 1
    if isinstance(last, KMeans):
        last.set_params(n_clusters=count)
    # The ANN's epochs are a budget, so reaching their end is no news.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        classifier.fit(features, classes)
    if isinstance(last, KMeans):
        shared = np.bincount(classes * count + last.labels_, minlength=count**2).reshape(count, count)
        last.cluster_centers_ = last.cluster_centers_[linear_sum_assignment(shared, maximize=True)[1]]
    return classifier


def classify(classifier: Pipeline, features: np.ndarray) -> np.ndarray:
    """A score in [0, 1] for each row of features. The classifier's own decision changes at one half."""
    if hasattr(classifier, "predict_proba"):
        return classifier.predict_proba(features)[:, 1]
    if hasattr(classifier, "decision_function"):
        return expit(classifier.decision_function(features))
    return classifier.predict(features)


def class_logits(classifier: Pipeline, features: np.ndarray, count: int) -> np.ndarray:
    """`(rows, count)`, on the classifier's own scale. A class that it never saw lies far below the others."""
    last, features = classifier[-1], classifier[:-1].transform(features)
    if isinstance(last, KMeans):
        return -last.transform(features)
    if hasattr(last, "predict_joint_log_proba"):  # Naive Bayes's probabilities round to 0 or 1, and tie.
        scores = last.predict_joint_log_proba(features)
    elif hasattr(last, "decision_function"):
        scores = last.decision_function(features)
    else:
        scores = np.log(last.predict_proba(features) + _LEAST_PROBABILITY)
    if scores.ndim == 1:
        scores = np.column_stack([np.zeros(len(scores)), scores])
    logits = np.tile(scores.max(axis=1, keepdims=True) + np.log(_LEAST_PROBABILITY), count)
    logits[:, last.classes_] = scores
    return logits
