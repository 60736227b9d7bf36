# Labelled RGB in, a labelled thermal data set out. docs/keys.md lists every key.

source:
  path:           # labelled images: a folder or an annotation file
target:
  path:           # optional: unlabelled frames of your thermal camera
validation:
  path:           # optional: labelled thermal frames; a release that scores worse is not published
test:
  path:           # optional: labelled thermal frames that are only reported on
output:
  path:           # the folder of releases
  formats: [parquet, coco]

styles:
  sample: 20      # candidates per image, of which 4 are kept
select:
  method: varied
