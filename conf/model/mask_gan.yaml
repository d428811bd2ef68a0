defaults:
  - dcgan
  - _self_
  - override /augment@_global_.augment: pairs

name: mask_gan
_target_: thyroid_dl.models.gan.MaskGan
view:
  size: ${full_or_cpu:256,128}
pixel_weight: 10.0
training:
  max_epochs: ${full_or_cpu:400,36}
