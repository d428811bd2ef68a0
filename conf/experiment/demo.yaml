# @package _global_
# A small network from random weights, so that nothing is downloaded.
defaults:
  - override /model/network: monai_unet

model:
  view: {size: 96, crop_to_field: false}
  learning_rate: 4.0e-3
  training: {max_epochs: 30, batch_size: 8}
