output: null
seed: 0
resume: null
trust: false
cpu_sized: false
data:
  labels: null
  background: []
  splits: null
  subject_pattern: null
  subjects: null
  val_share: 0.15
  test_share: 0.2
  split_seed: 0
  skip_unusable: false
  batch_size: 8
  num_workers: null
  memory_gb: 2.0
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
  max_epochs: 1
  check_val_every_n_epoch: 5
  patience: null
  accelerator: auto
  devices: 1
  precision: auto
logger:
  wandb: null
model:
  name: mean_mask
  _target_: thyroid_dl.models.mean_mask.MeanMask
  labels: null
