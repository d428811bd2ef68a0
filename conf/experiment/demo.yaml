# @package _global_
# A small network from random weights, so that nothing is downloaded.
defaults:
  - override /model/network: monai_unet

model:
  view: {size: 96, crop_to_field: false}
  learning_rate: 4.0e-3
  cosine_decay: true  # From random weights it is still learning at the end, so a long average would lag.
  averaging_share: 0.05
  averaging_from: 0.0
  training: {max_epochs: 30, batch_size: 8}
