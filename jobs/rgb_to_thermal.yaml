# Labelled RGB in, a labelled thermal data set out. docs/recipes.md lists every key.

source:
  path:           # labelled images: a folder or an annotation file
target:
  path:           # optional: unlabelled frames of your thermal camera
output:
  path:           # the folder of releases
  formats: [parquet, coco]

styles:
  sample: 20      # candidates per image; 4 are kept
select:
  method: varied
