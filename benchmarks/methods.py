"""What each translator at an equal training budget, and each selection rule, is worth on real frames.

    python -m benchmarks.methods source.path=... target.path=... validation.path=... work.path=...

Takes any recipe key. Rows are kept in `work.path`, so the same command resumes. Each row also has the
label-free distance that `factory tune` can aim at, and the last line says how well it tracks the score.
"""

import argparse
import json
import time
from collections.abc import Sequence
from functools import cache, partial
from typing import Any, get_args

import torch
from scipy.stats import spearmanr

from factory.commands.result import columns
from factory.detectors.score import score
from factory.evaluation.likeness import Distance
from factory.evaluation.real import open_real
from factory.inputs.roles import open_inputs, split_or_all, training_items
from factory.presets import build_method, load_translator
from factory.recipe import load_recipe
from factory.release.scores import over_seeds
from factory.seeds import digest
from factory.settings.detector import resolve
from factory.settings.presets import CONTROLS, PRESETS
from factory.settings.selection import Rule
from factory.settings.translator import TranslatorSettings
from factory.sources.frames import Frames
from factory.stages.synthesise import Synthesiser
from factory.threads import use_threads
from factory.training.detector import DetectorMethod
from factory.training.loop import fit
from factory.translators.base import Translator
from factory.workspace import work_folder

# Each case keeps one candidate of 20, as the paper does, so that all data sets have the same size.
RULES = {"fast": get_args(Rule), "edge_munit": ("varied", "log_fsim")}
COMPARED = ["fast", "edge_munit", "cyclegan", "unit", *CONTROLS]
CASES = [(preset, rule) for preset in COMPARED for rule in RULES.get(preset, ["random"])]


class Experiment:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.recipe = recipe = load_recipe(None, options.keys)
        source, target = open_inputs(recipe, None)
        self.categories = source.categories
        self.source = Frames(source.reader, training_items(recipe, source))
        self.target = Frames(target.reader, split_or_all(target, "train"))
        self.real = open_real(recipe, "validation", source.categories)
        self.detector = resolve(recipe.detector, source.kinds & self.real.kinds)
        self.distance = Distance(self.target, self.detector, options.device)
        self.fitted = cache(self._fit)

    def row(self, preset: str, rule: str) -> dict[str, Any]:
        choice = [f"translator.preset={preset}", f"select.method={rule}", "styles.keep=1"]
        recipe = load_recipe(None, [*self.options.keys, *self._budget(preset), *choice])
        file = work_folder(recipe) / f"methods/{digest(recipe)}.json"
        if not file.is_file():
            translator, seconds = self.fitted(recipe.translator)
            synthesise = Synthesiser(recipe, translator)
            frames = [variant for sample in self.source for variant, _ in synthesise(sample)]
            runs = [self._score(frames, seed) for seed in range(recipe.evaluation.seeds)]
            row = over_seeds(runs) | {"distance": self.distance(frames), "fit_seconds": seconds}
            file.write(json.dumps(row).encode())
        return json.loads(file.read())

    def _budget(self, preset: str) -> list[str]:
        options = self.options
        size = [f"translator.width={options.width}", f"translator.crop=[{options.crop}, {options.crop}]"]
        steps = [] if preset in CONTROLS else [f"translator.steps={options.steps}"]
        return steps + size if PRESETS[preset]().needs_fit else steps

    def _fit(self, settings: TranslatorSettings) -> tuple[Translator, float]:
        if settings.preset in CONTROLS:
            return load_translator(settings), 0.0
        start = time.process_time()
        method = partial(build_method, settings, self.source, self.target)
        return fit(method, seed=self.recipe.seed, device=self.options.device), time.process_time() - start

    def _score(self, frames: Sequence[Any], seed: int) -> dict[str, Any]:
        method = partial(DetectorMethod, self.detector, self.categories, frames)
        return score(fit(method, seed=seed, device=self.options.device), self.real.feed, self.real.categories)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("keys", nargs="+", metavar="key=value")
    parser.add_argument("--steps", type=int, default=500, help="of every translator's fit")
    parser.add_argument("--width", type=int, default=16, help="of the adversarial networks")
    parser.add_argument("--crop", type=int, default=128, help="the side of their training windows")
    parser.add_argument("--presets", nargs="+", choices=COMPARED, default=COMPARED)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    parser.add_argument("--device", choices=("cpu", "cuda"), default="cpu")
    options = parser.parse_args()
    use_threads(options.threads)

    experiment = Experiment(options)
    rows = {case: experiment.row(*case) for case in CASES if case[0] in options.presets}
    table = [("translator", "rule", "score", "distance", "fit, CPU seconds")]
    table += [
        (
            *case,
            f"{row['score']:.1f} ± {row['spread']:.1f}",
            f"{row['distance']:.1f}",
            f"{row['fit_seconds']:.0f}",
        )
        for case, row in rows.items()
    ]
    print(columns(table))
    tracking = spearmanr(*([row[name] for row in rows.values()] for name in ("distance", "score")))
    print(f"Rank correlation of distance and score: {tracking.statistic:.2f}")


if __name__ == "__main__":
    main()
