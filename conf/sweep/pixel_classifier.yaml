model: pixel_classifier
model.parameters.blur: {low: 0.5, high: 4.0}
model.parameters.reach: {low: 8.0, high: 40.0, log: true}
model.parameters.threshold: {low: 0.1, high: 0.6}
