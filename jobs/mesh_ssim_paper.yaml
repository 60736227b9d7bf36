# The published search over beta and the SSIM windows' weights (Lee and Lee, 2022), for `factory tune`.
# At these settings it needs GPUs; docs/cyclegan.md has a budget for CPUs.

source:
  kind: mesh
  path:           # meshes, or ready-made renders
target:
  path:           # unlabelled thermal frames
output:
  path:

translator:
  preset: ssim_cyclegan
tune:
  compare_with:   # optional: other thermal frames, for each case's FID, KID and spectrum
  cases:
    L1 only: {translator.loss.ssim: 0}
    A: {translator.loss.ssim: 0.1, translator.window_11: 1, translator.window_22: 0}
    B: {translator.loss.ssim: 1, translator.window_11: 1, translator.window_22: 0}
    C: {translator.loss.ssim: 10, translator.window_11: 1, translator.window_22: 0}
    D: {translator.loss.ssim: 100, translator.window_11: 1, translator.window_22: 0}
    "2": {translator.loss.ssim: 1, translator.window_11: 0.6, translator.window_22: 0.4}
    "3": &preferred {translator.loss.ssim: 1, translator.window_11: 0.5, translator.window_22: 0.5}
    "4": {translator.loss.ssim: 1, translator.window_11: 0.4, translator.window_22: 0.6}
    "5": {translator.loss.ssim: 1, translator.window_11: 0, translator.window_22: 1}
    # The paper ran each case once. These show how large a difference chance alone makes.
    L1 only, seed 1: {translator.loss.ssim: 0, seed: 1}
    L1 only, seed 2: {translator.loss.ssim: 0, seed: 2}
    3, seed 1: {<<: *preferred, seed: 1}
    3, seed 2: {<<: *preferred, seed: 2}
