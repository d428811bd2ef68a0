# For data in which many samples lack a label.
defaults: [dice_ce, _self_]

dice_on_absent: false
hard_negative_weight: 0.05  # Of the cross-entropy of the likeliest pixels of a label that a sample lacks.
