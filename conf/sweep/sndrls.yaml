model: sndrls
model.parameters.clusters: {low: 2, high: 10}
model.parameters.edge_sigma: {low: 0.8, high: 3.0}
model.parameters.level_set_iterations: {low: 5, high: 80, log: true}
