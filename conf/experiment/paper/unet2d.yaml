# @package _global_
# Poudel 2019, chapter 4. It gives no input size.
defaults:
  - override /augment: thesis
  - override /model: unet2d
  - override /model/network: classic_unet

model:
  view: {size: 256, crop_to_field: false, close_ups: false}
  learning_rate: 1.0e-5
  weight_decay: 0.0
  adam_beta2: 0.999
  warmup_share: 0.0
  cosine_decay: false
  dice_weight: 0.0
  averaging_share: 0.0
  mirror: false
  largest_piece_only: true
  training: {max_epochs: 20, batch_size: 32, gradient_clip_val: null}
trainer:
  check_val_every_n_epoch: 1
