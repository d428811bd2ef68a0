# @package _global_
# Poudel 2019, section A.2.2. Its user ends the propagation.
defaults:
  - override /model: grabcut

model:
  parameters:
    iterations: 5
    start_reach: 1.0  # All within the loop starts as foreground.
    surround: null  # All outside it is background.
    context_window: null
    lost_contrast: null
