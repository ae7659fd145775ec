"""The study `screen_adsorption`: the lowest adsorption energy of adsorbates on slabs."""
