# The paper's Table 2: the Easy Potential and then the ML-FF, judged by pw.x. Run it once for each
# of --dataset id, ood_cat, ood_ads and ood_both. The report of ood_both has its Figure 3, ΔE
# against RMSD.
paper: two_stage
relax:
  protocol: paper_two_stage
