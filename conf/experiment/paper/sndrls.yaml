# @package _global_
# Koundal et al. 2016. The defaults hold the paper's other values.
defaults:
  - override /model: sndrls

model:
  parameters:
    region_side: 656  # The whole image, so no region is shrunk.
    clusters: 2
    clustering_iterations: 100  # The paper sets no bound.
    nodule: dark
    edge_scale: 255
