augment:
  _target_: thyroid_dl.data.transforms.Pipeline
  flip:
    _target_: albumentations.HorizontalFlip
    p: 0.5
  affine:
    _target_: thyroid_dl.data.transforms.SymmetricAffine
    rotation_degrees: 15.0
    zoom: 0.5
    stretch: true
    shift: 0.1
    p: 0.9
  warp:
    _target_: albumentations.GridDistortion
    num_steps: 4
    distort_limit: 0.25
    p: 0.3
  gamma:
    _target_: thyroid_dl.data.transforms.SymmetricGamma
    strength: 0.5
    p: 0.7
  gain:
    _target_: thyroid_dl.data.transforms.GainField
    strength: 0.2
    p: 0.5
  sharpness:
    _target_: albumentations.OneOf
    transforms:
    - _target_: albumentations.GaussianBlur
      sigma_limit:
      - 0.4
      - 1.0
    - _target_: albumentations.Sharpen
      method: gaussian
    p: 0.4
  speckle:
    _target_: albumentations.MultiplicativeNoise
    multiplier:
    - 0.7
    - 1.3
    elementwise: true
    p: 0.35
  scanner:
    _target_: albumentations.OneOf
    transforms:
    - _target_: thyroid_dl.data.transforms.CoarseSpeckle
      p: 0.7
    - _target_: thyroid_dl.data.transforms.SpeckleReduction
      p: 0.3
    p: 0.5
  resolution:
    _target_: albumentations.Downscale
    scale_range:
    - 0.4
    - 0.8
    interpolation_pair:
      downscale: 3
      upscale: 1
    p: 0.25
loss:
  _target_: thyroid_dl.models.DiceCrossEntropy
  dice_weight: 1.0
  dice_on_absent: false
  hard_negative_weight: 0.15
optimizer:
  _target_: torch.optim.AdamW
  betas:
  - 0.9
  - 0.98
  weight_decay: 0.05
scheduler:
  _target_: thyroid_dl.models.WarmupCosine
  warmup_fraction: 0.05
  final_fraction: 0.0
callbacks: null
output: null
seed: 0
folds: null
init: null
resume: null
trust: false
unfinished: false
cpu_sized: true
data:
  labels: null
  background: []
  absent: null
  target: null
  classes: null
  splits: null
  subject_pattern: null
  subjects: null
  patient_ids: true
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
  _target_: thyroid_dl.data.sources.TN5000
  root: null
trainer:
  samples: 1500
  max_epochs: null
  gradient_clip_val: 1.0
  check_val_every_n_epoch: 1
  accelerator: auto
  devices: 1
  precision: auto
  compile: null
logger: {}
model:
  network:
    _target_: thyroid_dl.models.networks.TimmUNet
    encoder: convnext_pico.d1_in1k
    decoder_channels:
    - 96
    - 48
    - 24
    pretrained: true
    weights: null
    standardise_features: true
    frozen_stages: 1
    frozen_depthwise: true
    adapter_rank: 32
  name: builtin_nodule
  _target_: thyroid_dl.models.UNet2D
  labels: null
  view:
    _target_: thyroid_dl.data.transforms.Resized
    size: 192
    crop_to_field: true
    close_ups:
    - nodule
    negative_fraction: 0.3
    oversample_large: true
    dual_view_fraction: 0.15
    erase_calipers_fraction: 0.5
    close_up_weight: 0.67
  learning_rate: 0.002
  encoder_rate_share: 1.0
  averaging_share: 0.15
  averaging_from: 0.0
  mirror: false
  largest_piece_only: false
  min_confidence: 0.78
  implied_weight: 0.01
