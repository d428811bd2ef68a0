# An ablation of sndrls_box: neutrosophic L-means alone.
defaults: [sndrls_box, _self_]

name: sndrls_nlm
parameters: {spatial_power: 0, level_set_iterations: 0}
