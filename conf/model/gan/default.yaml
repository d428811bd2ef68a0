# @package model
generator:
  _target_: thyroid_dl.networks.gan.PictureGenerator
  _partial_: true
  width: ${full_or_cpu:48,24}
discriminator:
  _target_: thyroid_dl.networks.gan.PictureDiscriminator
  _partial_: true
  width: ${full_or_cpu:48,24}
