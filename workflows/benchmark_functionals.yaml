# DM21 against B3LYP, each also on the other's density (Zhao, Gould and Vuckovic, 2024).
# Give --dataset tmd60, tmb50, mor41 or w4_11, or a CSV file of your own reactions.
study: benchmark_functionals
baseline: B3LYP
functional: DM21
self_consistent: true   # false stops at DM21@B3LYP, which is far cheaper
pyscf:
  basis: null           # the paper's for the named sets, else def2-TZVP
  ladder: damped        # `paper` has its literal settings, with which B and C damp nothing
  strategies: ABCD
