# SAR scenes or chips in, colour images with the same labels and georeferencing out. docs/keys.md lists every key.

source:
  kind: sar
  path:           # GeoTIFFs of any size, or 8-bit chips, with or without labels
target:
  path:           # optical images at the same ground resolution; they need not show the same places
output:
  path:           # the folder of releases
  formats: [parquet, coco]  # `mosaic` adds one GeoTIFF per scene

translator:
  preset: sar_fast  # or ms_cyclegan
  paired: false   # true if source and target images of one name are registered
styles:
  keep: 1
