model: acwe
model.parameters.iterations: {low: 10, high: 120, log: true}
model.parameters.smoothing: {low: 0.05, high: 1.0, log: true}
model.parameters.median_size: [3, 5, 7]
