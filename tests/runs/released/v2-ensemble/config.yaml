output: null
seed: 0
folds: 2
init: null
resume: null
trust: false
cpu_sized: false
data:
  labels:
  - thyroid
  background: []
  splits: null
  subject_pattern: null
  subjects: null
  val_share: 0.15
  test_share: 0.2
  split_seed: 0
  train_fraction: 1.0
  synthetic: null
  synthetic_share: 0.5
  skip_unusable: false
  batch_size: 8
  num_workers: null
  memory_gb: 2.0
  on_device: null
  _target_: thyroid_dl.data.sources.phantom.Phantom
  necks: 8
  first_neck: 0
  slices: 3
  size: 64
  longitudinal: false
augment:
  _target_: thyroid_dl.data.augmentation.Augmentation
  mirror: true
  rotation_degrees: 15
  zoom: 0.35
  stretch: true
  shift: 0.1
  warp: 0.25
  gamma: 0.5
  gain: 0.2
  texture: 0.25
trainer:
  max_epochs: 20
  check_val_every_n_epoch: 5
  patience: null
  accelerator: auto
  devices: 1
  precision: 32
  compile: null
logger:
  wandb: null
model:
  network:
    _target_: monai.networks.nets.UNet
    spatial_dims: 2
    channels:
    - 4
    - 8
    strides:
    - 2
    num_res_units: 0
    norm: batch
  name: unet2d
  _target_: thyroid_dl.models.resizing.ResizingSegmenter
  labels: null
  view:
    _target_: thyroid_dl.data.views.Resized
    size: 32
    crop_to_field: true
    close_ups: true
  learning_rate: 0.03
  encoder_rate_share: 1.0
  weight_decay: 0.05
  warmup_share: 0.05
  cosine_decay: true
  dice_weight: 1.0
  averaging_share: 0.05
  mirror: true
  largest_piece_only: false
  training:
    max_epochs: 30
    batch_size: 8
