model: fcnn
model.learning_rate: {low: 5.0e-4, high: 1.0e-2, log: true}
model.network.dropout: {low: 0.0, high: 0.3}
model.network.width: [16, 32]
model.threshold: {low: 0.3, high: 0.7}
