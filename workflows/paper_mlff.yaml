# The paper's Table 1: the ML-FF alone, judged by pw.x. Run it once for each of
# --dataset id, ood_cat, ood_ads and ood_both.
paper: mlff
relax:
  protocol: paper_mlff
