model: dcgan
model.learning_rate: {low: 2.0e-4, high: 2.0e-3, log: true}
model.discriminator_learning_rate: {low: 2.0e-4, high: 4.0e-3, log: true}
model.averaging_share: {low: 0.005, high: 0.05, log: true}
