# OC20's inputs: RPBE, no spin, no dipole correction, no U.
# A single point adds NSW=0. A relaxation adds EDIFFG and NSW, which were -0.03 and 200 in OC20.
incar:
  GGA: RP
  ENCUT: 350
  PREC: Normal
  LREAL: Auto
  LASPH: false
  ISMEAR: 1
  SIGMA: 0.2
  ISYM: 0
  SYMPREC: 1.0e-10
  EDIFF: 1.0e-4
  IBRION: 2
single_point_nelm: 300   # NELM of a single point, unless `incar` sets it
kpoint_length: 40        # Å: round(40 / L) points along a lattice vector
kpoint_rule: oc20        # L is its largest component; with `reciprocal`, the spacing of its planes
spin: false              # true, or auto: as for pw.x
dipole: false
potcar_functional: PBE_54
potcars:                 # every other element has its plain POTCAR
  K: K_pv
  Ca: Ca_pv
  Rb: Rb_pv
  Nb: Nb_pv
  Sc: Sc_sv
  Sr: Sr_sv
  Y: Y_sv
  Zr: Zr_sv
  Cs: Cs_sv
  Ba: Ba_sv
