# @package _global_
# Poudel 2019, chapter A. Its text gives no widths, input size or epochs, and only a "low" learning rate.
defaults:
  - override /augment: thesis_volume
  - override /model: unet3d
  - override /model/network: classic_unet

model:
  network:
    spatial_dims: 3
    channels: [32, 64, 128, 256]
    dropout_up: 0.0
  learning_rate: 1.0e-4
  weight_decay: 0.0
  warmup_share: 0.0
  cosine_decay: false
  dice_weight: 0.0
  averaging_share: 0.0
  training: {batch_size: 2}
