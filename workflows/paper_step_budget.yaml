# The paper's Table 3: the ML-FF with more and more steps. Its text names 100 and 1,000, and says
# that little is gained beyond; the other budgets are our choice. The references are shared.
dataset: ood_both
relax:
  protocol: paper_mlff
variants:
  100: {relax.max_steps: 100}
  300: {relax.max_steps: 300}
  1000: {relax.max_steps: 1000, paper: mlff}
  3000: {relax.max_steps: 3000}
