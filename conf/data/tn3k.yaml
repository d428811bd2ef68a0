defaults: [base, _self_]

_target_: thyroid_dl.data.sources.tn3k.TN3K
root: null
fold: 0  # Which of the five official folds is val.
