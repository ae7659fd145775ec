# The paper's Figure 4: the ML energy along a few relaxations, which `catflow report` draws.
dataset: ood_both
sample: 4
relax:
  protocol: paper_mlff
  trajectory: true
validate:
  code: none
