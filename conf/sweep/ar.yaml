model: ar
model.classifier: [random_forest, lda, svm, ann]
model.parameters.surroundings: {low: 0, high: 4}
model.parameters.smoothing: {low: 0.0, high: 2.0}
model.parameters.min_piece_share: {low: 0.1, high: 1.0}
