# @package _global_
# Poudel 2019, section A.2.4. It does not list its 30 features.
defaults:
  - override /model: voxel_forest

model:
  parameters:
    trees: 12
    depth: 10
    leaf: 1
    blur: 0
    threshold: 0.5
    smallest_piece: null
