# 3D models in, a labelled infrared data set out. docs/mesh_to_infrared.md explains it.

source:
  kind: mesh
  path:           # an OBJ, PLY, glTF or STL file, a folder of them, or a folder of ready-made renders
target:
  path:           # optional: unlabelled frames of your thermal camera
validation:
  path:           # optional: labelled thermal frames; a release that scores worse is not published
test:
  path:           # optional: labelled thermal frames that are only reported on
output:
  path:           # the folder of releases
  formats: [parquet, coco]

translator:
  preset: shaded
styles:
  keep: 1         # a further view teaches more than a further style of the same one
detector:         # what is seen from the air is too small for the default scale
  short_side: 512
  window: 160
