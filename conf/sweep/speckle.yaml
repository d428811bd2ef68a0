model: speckle
model.parameters.similarity_threshold: {low: 500.0, high: 4000.0, log: true}
model.parameters.alpha: {low: 1.5, high: 3.0}
model.parameters.thyroid_phase: {low: -1.0, high: 0.0}
