model: voxel_forest
model.parameters.depth: {low: 8, high: 20}
model.parameters.blur: {low: 0.5, high: 4.0}
model.parameters.threshold: {low: 0.15, high: 0.6}
