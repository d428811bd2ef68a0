sweep: null
trials: 2
workers: 1
prune: true
storage: study.db
study: null
output: null
resume: null
trust: false
launcher:
  executor: null
