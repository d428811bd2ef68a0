# An ablation of sndrls_box: spatial neutrosophic L-means alone.
defaults: [sndrls_box, _self_]

name: sndrls_snlm
parameters: {level_set_iterations: 0}
