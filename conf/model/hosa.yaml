defaults:
  - ar_hosa
  - _self_

name: hosa
features: [hosa]
