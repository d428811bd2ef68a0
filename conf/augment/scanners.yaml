# ultrasound, with the look of other scanners.
defaults: [ultrasound, _self_]

scanner:
  _target_: albumentations.OneOf
  transforms:
    - {_target_: thyroid_dl.data.transforms.CoarseSpeckle, p: 0.7}
    - {_target_: thyroid_dl.data.transforms.SpeckleReduction, p: 0.3}
  p: 0.25
