# @package _global_
# Poudel 2019, chapter E, with its best classifier.
# Chapter C is model.classifier=kmeans model.parameters.min_piece=1.
defaults:
  - override /model: ar

model:
  classifier: ann
  classifier_options:
    ann:
      solver: sgd
      learning_rate_init: 0.1
      nesterovs_momentum: false
      alpha: 0.0
      batch_size: 32
      max_iter: 100
      n_iter_no_change: 100
    svm: {gamma: 1.0}
  parameters:
    grid: {stride: 20}
    surroundings: 0
    min_coverage: 0.7
    smoothing: 0.0
    threshold: 0.5
    min_piece: 5  # E.3.4 gives no value.
    min_piece_share: 0.0
