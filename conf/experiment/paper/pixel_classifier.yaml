# @package _global_
# Poudel 2019, section A.2.3.
defaults:
  - override /model: pixel_classifier

model:
  parameters:
    working_side: 256
    small_window: 5  # "4-neighbours" and "8-neighbours", read as that many pixels across besides the centre.
    large_window: 9
    blur: 0
    reach: null
    threshold: 0.5
    keep_largest: true
