# @package _global_
# Poudel 2019, section A.2.1. It prints no numbers, and its user ends the propagation.
defaults:
  - override /model: acwe

model:
  parameters:
    working_side: 256
    median_size: 5
    iterations: 75
    lost_contrast: null
