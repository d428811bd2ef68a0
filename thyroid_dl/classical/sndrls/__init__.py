"""Koundal et al. (2016): nodules by spatial neutrosophic clustering and a level set."""
