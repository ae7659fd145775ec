# COARSE: for the demo and for trying things out. Do not publish these energies.
# Keys that are absent have the values of oc20.yaml.
ecutwfc: 30
kpoint_length: 20
conv_thr: 1.0e-4
