# Infrared frames in, the same frames with labelled small targets out. See docs/small_targets.md.

source:
  kind: small_targets
  path:           # a folder of frames, or images/ with masks/, train.txt and test.txt
validation:
  path:           # optional: labelled frames; a release that scores worse than the real labels is not published
test:
  path:           # optional: labelled frames that are only reported on; it may be the source's own folder
output:
  path:           # the folder of releases
  formats: [parquet, coco]

translator:
  preset: implant
styles:
  keep: 4         # variants of each training frame
detector:
  preset: spotter
evaluation:
  seeds: 2
tune:
  space:          # searched on validation.path
    detector.rate: [0.002, 0.06]
    detector.heads: [1, 4]
    detector.threshold: [0.5, 0.95]
