model: nodule_unet
model.learning_rate: {low: 5.0e-4, high: 8.0e-3, log: true}
model.weight_decay: {low: 1.0e-3, high: 0.3, log: true}
model.dice_weight: {low: 0.3, high: 3.0, log: true}
augment.zoom: {low: 0.1, high: 0.6}
augment.rotation_degrees: {low: 0, high: 30}
augment.gain: {low: 0.0, high: 0.4}
