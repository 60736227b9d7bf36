# Marine radar frames in; restored frames, noise masks and the removed objects out. See docs/radar_restore.md.

source:
  kind: radar
  path:           # a folder of Cartesian or polar frames from one radar
  land:           # optional: an image that is black at sea
output:
  path:           # the folder of releases
  formats: [parquet, coco]

translator:
  preset: sea     # or partial_conv, telea, navier_stokes
