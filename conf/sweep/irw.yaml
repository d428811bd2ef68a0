model: irw
model.parameters.threshold: {low: 0.5, high: 0.9}
model.parameters.walk_beta: {low: 500.0, high: 20000.0, log: true}
model.parameters.vote_blur: {low: 0.5, high: 4.0}
model.parameters.rounds: {low: 1, high: 4}
