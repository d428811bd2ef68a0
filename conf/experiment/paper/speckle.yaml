# @package _global_
# Narayan et al., sections III and V. The defaults hold the paper's other values.
defaults:
  - override /model: speckle

model:
  parameters:
    depth_px: 511
    similarity_threshold: 100
    candidates: quantised
    ranking: congruency
    largest_eccentricity: 0.77  # Printed as the least, which rejects a round artery.
    trachea_radius: null
    skin_depth: 0.0
    muscle_phase: 0.0
    thyroid_phase: 0.0
