# The published experiment: COCO panoptic through edge-guided MUNIT, scored with Panoptic FPN.
# At these settings it needs GPUs.

source:
  path:           # COCO's panoptic_train2017.json
  classes: [person, bicycle, car, road, tree, building, sky]
  others: void
  drop_empty: true
classes:
  map: {tree-merged: tree, building-other-merged: building, sky-other-merged: sky}
target:
  path:           # unlabelled thermal frames
test:
  path:           # thermal frames with panoptic labels
output:
  path:

translator:
  preset: edge_munit
styles:
  sample: 20
  keep: 1
select:
  method: log_fsim
detector:
  preset: resnet50
