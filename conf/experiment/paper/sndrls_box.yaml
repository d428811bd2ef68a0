# @package _global_
# The recipe of Koundal et al. 2016, from a box.
defaults:
  - paper/sndrls

model: {name: sndrls_box, prompt_kind: box}
