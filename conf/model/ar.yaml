defaults:
  - ar_hosa
  - _self_

name: ar
features: [ar]
classifier: ann
parameters:
  surroundings: 3  # Energy ratios cannot see brightness, and say little about one patch alone.
  smoothing: 1.0
