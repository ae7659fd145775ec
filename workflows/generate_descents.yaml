# The starter's data, part 1: surfaces of all of OC20's elements, with an adsorbate on each face.
adslabs: 9000
seed: 10
descent_steps: 3
crystals: {both_faces: true}
