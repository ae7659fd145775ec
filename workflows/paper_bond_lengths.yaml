# The paper's Figure 6: the bond lengths of atom pairs, against pw.x. Its text names the last three
# pairs; the others are our choice.
experiment: bond_lengths
pairs: [H-H, C-H, O-H, C-O, N-N, N-O, Pt-H, Cu-O, Pt-Pt, Cl-Cl, P-P, Se-Se]
qe:
  preset: oc20
  kpoint_length: 1    # only Γ
