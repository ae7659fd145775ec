# The paper's Table 4: the time of a relaxation, with no DFT. A stored relaxation is never done
# again, so time the other device on other structures: --seed 1 --set paper=runtime_gpu.
dataset: ood_both
sample: 100
paper: runtime_cpu
relax:
  protocol: paper_mlff
validate:
  code: none
