# @package _global_
# The recipe of builtin/nodule, for data=tn5000. Its adapters and decoder are small enough to ship.
defaults:
  - override /model: thyroid_unet

cpu_sized: true
model:
  name: builtin_nodule
  network: {adapter_rank: 32}
  # Most of TN5000's nodules are small and dark, and a network that expects that marks small dark things.
  view: {negative_fraction: 0.3, dual_view_fraction: 0.15, oversample_large: true, scales: [1.0]}
  encoder_rate_share: 1.0
  mirror: false
loss:
  hard_negative_weight: 0.15
# It sees one hospital, so the resolution and the speckle of other scanners are simulated.
augment:
  affine: {zoom: 0.5}
  gamma: {p: 0.7}
  sharpness: {p: 0.4}
  speckle: {multiplier: [0.7, 1.3], p: 0.35}
  scanner: {p: 0.5}
  resolution:
    _target_: albumentations.Downscale
    scale_range: [0.4, 0.8]
    interpolation_pair: {downscale: 3, upscale: 1}  # OpenCV's area and linear.
    p: 0.25
trainer:
  samples: 44000
  check_val_every_n_epoch: 100
