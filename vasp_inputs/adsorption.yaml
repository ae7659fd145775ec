# For adsorption energies on your own surfaces. Keys that are absent have the values of oc20.yaml.
# screen_adsorption gives molecules a narrow Gaussian smearing.
incar:
  ENCUT: 450       # OC20's 350 eV is below the 400 eV that the POTCARs of C, N and O ask for
  PREC: Accurate
  LASPH: true
  SIGMA: 0.1
  EDIFF: 1.0e-5
  NELM: 200        # a dipole correction and spin both slow the SCF down
kpoint_rule: reciprocal
spin: auto
dipole: true
