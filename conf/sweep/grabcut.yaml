model: grabcut
model.parameters.iterations: {low: 1, high: 5}
model.parameters.start_reach: {low: 0.3, high: 0.9}
model.parameters.context_window: [5, 9, 15]
