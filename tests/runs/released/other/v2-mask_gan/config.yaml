output: null
seed: 0
folds: null
init: null
resume: null
trust: false
cpu_sized: true
data:
  labels: null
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
  rotation_degrees: 3
  zoom: 0.08
  stretch: true
  shift: 0.03
  warp: 0.2
trainer:
  max_epochs: 2
  check_val_every_n_epoch: 5
  patience: null
  accelerator: auto
  devices: 1
  precision: 32
  compile: null
logger:
  wandb: null
model:
  generator:
    _target_: thyroid_dl.networks.gan.PictureGenerator
    _partial_: true
    width: 4
  discriminator:
    _target_: thyroid_dl.networks.gan.PictureDiscriminator
    _partial_: true
    width: 4
  name: mask_gan
  _target_: thyroid_dl.models.gan.MaskGan
  labels: null
  view:
    _target_: thyroid_dl.data.views.FieldOnly
    size: 32
    crop_to_field: false
    close_ups: false
  features:
    _target_: thyroid_dl.networks.features.FeatureExtractor
    encoder: test_convnext
    size: 32
    pretrained: false
    weights: null
  val_samples: 20
  learning_rate: 0.001
  discriminator_learning_rate: 0.002
  betas:
  - 0.0
  - 0.99
  hinge: true
  differentiable_augmentation: true
  averaging_share: 0.03
  training:
    max_epochs: 40
    batch_size: 8
  pixel_weight: 10.0
