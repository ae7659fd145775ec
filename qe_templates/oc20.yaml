# OC20's physics in pw.x: RPBE, no spin, no dipole correction. Keys named after pw.x's have its units.
input_dft: rpbe
ecutwfc: null       # the highest that SSSP recommends among the structure's elements
ecutrho: null       # likewise; if only ecutwfc is given, SSSP's ratio is kept
kpoint_length: 40   # Å: round(40 / largest component of a lattice vector) points along it
smearing: mv
degauss: 0.0147     # Ry, which is 0.2 eV
mixing_mode: local-TF
mixing_beta: 0.7
conv_thr: 1.0e-6
electron_maxstep: 100
