# OC20's physics in pw.x: RPBE, no spin, no dipole correction. Keys named after pw.x's have its units.
input_dft: rpbe
ecutwfc: null       # the highest that SSSP recommends among the structure's elements
ecutrho: null       # likewise; if only ecutwfc is given, SSSP's ratio is kept
kpoint_length: 40   # Å: round(40 / L) points along a lattice vector
kpoint_rule: oc20   # L is its largest component; with `reciprocal`, the spacing of its planes
smearing: mv
degauss: 0.0147     # Ry, which is 0.2 eV
spin: false         # true, or auto: for molecules, V, Cr, Mn, Fe, Co, Ni and open-shell adsorbates
dipole: false       # true corrects slabs for their dipole, and leaves other structures alone
mixing_mode: local-TF
mixing_beta: 0.7
conv_thr: 1.0e-6
electron_maxstep: 100
recovery: true      # false makes the first failure of a run its last
