# @package _global_
defaults:
  - network@model.network: timm_unet
  - _self_
  - override /augment: ultrasound
  - override /loss: dice_ce
  - override /optimizer: adamw
  - override /scheduler: constant

model:
  name: unet2d
  _target_: thyroid_dl.models.UNet2D
  labels: null  # All of the data's, or a list of names.
  view:
    _target_: thyroid_dl.data.transforms.Resized
    size: ${full_or_cpu:256,160}
    crop_to_field: true
    close_ups: false         # ROI crops around objects: true, or a list of labels.
    negative_fraction: 0.0   # Of the samples, to be cut from beside those objects.
    oversample_large: false  # With close_ups, train on a frame once for each fifth of it that its labels span.
    scales: [1.0]            # Multi-scale TTA: predict at each of these multiples of the size, and average.
  learning_rate: 2.0e-3
  encoder_rate_share: ${full_or_cpu:0.05,0.15}  # Of the learning rate, for a pretrained encoder.
  averaging_share: 1.0  # The plain mean of the weights (SWA), over all steps after the first quarter.
  averaging_from: 0.25
  mirror: ${full_or_cpu:true,false}  # Flip TTA. It adds little, and doubles the time.
  largest_piece_only: false
  min_confidence: null  # Drop findings whose mean probability is lower. By default it is chosen on val.
trainer:
  samples: ${full_or_cpu:50000,4500}
  gradient_clip_val: 1.0
data:
  batch_size: ${full_or_cpu:8,4}
