# For adsorption energies on your own surfaces. Keys that are absent have the values of oc20.yaml.
# screen_adsorption gives slab, adslab and gas one pair of cutoffs, and molecules a narrow smearing.
kpoint_rule: reciprocal
spin: auto
dipole: true
