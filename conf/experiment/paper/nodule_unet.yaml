# @package _global_
# Poudel 2019, chapter 5: chapter 4's network without augmentation. Its training stopped at 17 epochs.
defaults:
  - override /augment: none
  - override /model: nodule_unet
  - override /model/network: classic_unet

model:
  network: {dropout_down: 0.2, dropout_up: 0.0}
  view: {size: 256, crop_to_field: false, close_ups: false}
  learning_rate: 1.0e-3
  weight_decay: 0.0
  adam_beta2: 0.999
  warmup_share: 0.0
  cosine_decay: false
  dice_weight: 0.0
  averaging_share: 0.0
  mirror: false
  training: {max_epochs: 17, batch_size: 16, gradient_clip_val: null}
trainer:
  check_val_every_n_epoch: 1
  patience: 5
