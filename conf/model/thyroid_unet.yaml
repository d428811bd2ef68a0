# @package _global_
# The gland and its nodules in one network, for data=mix.
defaults:
  - unet2d
  - _self_
  - override network@model.network: finer_timm_unet
  - override /augment: scanners
  - override /loss: dice_ce_present
  - override /scheduler: cosine

model:
  name: thyroid_unet
  view:
    size: ${full_or_cpu:320,192}
    close_ups: [nodule]
    negative_fraction: 0.25
    dual_view_fraction: 0.1       # Of the samples with nodules, to show them twice, side by side.
    erase_calipers_fraction: 0.5  # Of the samples.
    close_up_weight: 0.67         # Of the second pass, in its mean with the first.
    scales: [0.8, 1.3]
  encoder_rate_share: ${full_or_cpu:0.05,0.15}
  averaging_share: 0.15
  averaging_from: 0.0
  mirror: true
  implied_weight: 0.01  # Of the gland, where only its nodules were annotated.
trainer:
  samples: ${full_or_cpu:400000,28000}
  check_val_every_n_epoch: ${full_or_cpu:40,56}
data:
  batch_size: ${full_or_cpu:16,8}
