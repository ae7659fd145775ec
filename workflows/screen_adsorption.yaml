# The lowest adsorption energy of each adsorbate on each slab; docs/screening.md has every key.
#   catflow run screen_adsorption --dataset slab.cif --adsorbate CO --adsorbate OH
#   catflow run screen_adsorption --dataset bulk.cif --miller 111 --adsorbate CO
study: screen_adsorption
adsorbates: []      # as in [CO, "*OH", glycine.xyz]
screen:
  random_sites: 20  # besides every symmetry-distinct top, bridge and hollow
  top_k: 3          # the distinct ML minima that go on to DFT
validate:
  continuation: guided
