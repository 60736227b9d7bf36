# factory run examples/patch_match/recipe.yaml source.path=RGB target.path=THERMAL output.path=OUT

plugins:
  translator: examples/patch_match/model.py:PatchMatch
  stages: [examples/patch_match/stage.py:vignette]
translator:
  preset: own
  steps: 200
  learning_rate: 0.01
