"""Searching with Ray Tune and Optuna."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, FloatDistribution, IntDistribution
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch

from factory.engine.capacity import Vigil
from factory.engine.failures import FULL_GPU, explain
from factory.engine.workers import Workers
from factory.storage import Claim
from factory.tuning.cases import CASE
from factory.tuning.record import Record, Try
from factory.tuning.space import Range
from factory.tuning.trial import Trial

RANDOM_TRIES = 4  # before Optuna's model takes over


def search(
    trial: Trial,
    space: Mapping[str, Range],
    start: dict[str, float],
    record: Record,
    workers: Workers,
    show: Callable[[int], None],
    claim: Claim,
) -> None:
    """Add tries to `record` until it has as many as the recipe asks. The first is `start`.

    Named cases take the place of all that, and each runs to its end.
    """
    cases = [name for name in trial.cases if not record.at({CASE: name})]
    wanted = trial.recipe.tune.wanted
    searching: dict[str, Any] = {}
    if not trial.cases:
        searching = {
            "search_alg": _searcher(space, start, record, trial.recipe.seed),
            "scheduler": ASHAScheduler(max_t=trial.rounds, reduction_factor=3),
            "num_samples": wanted - len(record.tries),
        }
    trainable = tune.with_parameters(_run, trial=trial, workers=workers)
    # `record` is all the state that a search has, so Ray's folder is neither shared nor kept.
    state = tempfile.TemporaryDirectory(prefix="factory-", ignore_cleanup_errors=True)
    recorder = _Recorder(record, show, claim, workers)
    tuner = tune.Tuner(
        tune.with_resources(trainable, {"cpu": 1, "gpu": workers.gpu_share}),
        param_space={CASE: tune.grid_search(cases)} if cases else None,
        tune_config=tune.TuneConfig(
            metric="objective",
            mode="max",
            **searching,
            max_concurrent_trials=workers.most or max(workers.count, RANDOM_TRIES),
            reuse_actors=True,
        ),
        run_config=tune.RunConfig(
            name="ray",
            storage_path=state.name,
            verbose=0,
            callbacks=[recorder],
            failure_config=tune.FailureConfig(max_failures=1),  # its node may have gone
        ),
    )
    with state:
        errors = tuner.fit().errors
    if recorder.crowded_out and len(record.tries) + recorder.crowded_out >= wanted:
        search(trial, space, start, record, workers.thinned(), show, claim)
    elif errors and record.best() is None:
        record.file.delete()
        raise explain(errors[0])
    elif len(record.tries) < wanted:
        raise KeyboardInterrupt  # Ray Tune catches it, and returns what it has


def _searcher(space: Mapping[str, Range], start: dict[str, float], record: Record, seed: int) -> OptunaSearch:
    searcher = OptunaSearch(
        {key: _distribution(bounds) for key, bounds in space.items()},
        metric="objective",
        mode="max",
        points_to_evaluate=[] if record.at(start) else [start],
        # A resumed search must not draw the same random points again.
        sampler=optuna.samplers.TPESampler(
            n_startup_trials=RANDOM_TRIES, seed=(seed + len(record.tries)) % 2**32
        ),
    )
    for earlier in record.tries:
        if earlier.objective is not None:
            searcher.add_evaluated_point(earlier.point, earlier.objective)
    return searcher


def _distribution(bounds: Range) -> BaseDistribution:
    if bounds.whole:
        return IntDistribution(round(bounds.low), round(bounds.high), log=bounds.logarithmic)
    return FloatDistribution(bounds.low, bounds.high, log=bounds.logarithmic)


def _run(point: dict[str, Any], trial: Trial, workers: Workers) -> None:
    workers.sight.check()
    for report in trial(point, workers.device):
        tune.report(report)


class _Recorder(tune.Callback):
    def __init__(self, record: Record, show: Callable[[int], None], claim: Claim, workers: Workers) -> None:
        self.record, self.show, self.claim = record, show, claim
        self.vigil, self.shares_gpus = Vigil(workers), workers.per_gpu > 1
        self.crowded_out = 0  # trials that found their GPU full, which says nothing about their settings

    def __reduce__(self) -> tuple[Any, ...]:
        """Ray Tune saves its callbacks, and a progress bar cannot be saved."""
        return tune.Callback, ()

    def on_step_begin(self, iteration: int, trials: list[Any], **info: Any) -> None:
        self.vigil.check()
        self.show(len(self.record.tries))

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        last = trial.last_result
        self._add(Try(trial.config, last["training_iteration"], last["objective"], last["measures"]))

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        if self.shares_gpus and trial.error_file and FULL_GPU.search(Path(trial.error_file).read_text()):
            self.crowded_out += 1
        else:
            self._add(Try(trial.config, 0, None))

    def _add(self, finished: Try) -> None:
        self.claim.confirm()
        self.record.add(finished)
        self.show(len(self.record.tries))
