"""The three batch jobs. Each hands its workers the same function that a single process runs."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from pydantic_core import to_jsonable_python

from judge_audit.cluster.parts import Input
from judge_audit.cluster.run import Cluster, ClusterRun
from judge_audit.cluster.worker import Done, Stage, Work
from judge_audit.errors import InputError
from judge_audit.judges import Judge, Judged, Limits, Runner, compare, rate
from judge_audit.judges.conversation import with_usable_history
from judge_audit.judges.result import COMPARED, RATED
from judge_audit.judges.rubrics import Rubrics, load_rubrics
from judge_audit.judges.runner import ITEM_PREFIX, ProtocolLike
from judge_audit.judges.runs import JudgeLike, load_protocols, panel
from judge_audit.routing import Router
from judge_audit.routing.apply import DECIDED
from judge_audit.routing.binding import seats_for
from judge_audit.tables import Source, paths_of, read_items, read_table, read_verdicts, refuse_overwrite, schemas

PathLike: TypeAlias = str | os.PathLike[str]
_PAIR_COLUMNS = ("pair", "prompt", "response_a", "response_b", "reference", "history")


def rate_on_ray(
    items: Source,
    model: JudgeLike | Sequence[JudgeLike],
    rubric: Rubrics,
    *,
    out: PathLike,
    address: str = "local",
    workers: int | None = None,
    protocols: ProtocolLike | Sequence[ProtocolLike] = "direct",
    repeats: int = 1,
    store: PathLike | None = None,
    limits: Limits | None = None,
    **settings: Any,
) -> ClusterRun:
    """`rate` on Ray, written to `out`. Items with the same source go to the same worker.

    `address` is `local` for a new cluster on this machine, `auto`, or a head's host:port. Parquet files, and
    folders of them, are read in a stream. A rerun goes on from the parts that were finished.
    """
    task: dict[str, Any] = {"rubric": load_rubrics(rubric), "protocols": load_protocols(protocols), "repeats": repeats}
    table = Input(items, partial(_checked, read_items, partial(rate, **task)), ("item", *ITEM_PREFIX))
    stages = [_judging(rate, judge, task) for judge in panel(model, **settings)]
    return Cluster(address, workers, store, limits or Limits()).run(table, stages, Path(out), RATED)


def compare_on_ray(
    pairs: Source,
    model: JudgeLike | Sequence[JudgeLike],
    *,
    out: PathLike,
    address: str = "local",
    workers: int | None = None,
    protocols: ProtocolLike | Sequence[ProtocolLike] = "direct",
    repeats: int = 1,
    store: PathLike | None = None,
    limits: Limits | None = None,
    **settings: Any,
) -> ClusterRun:
    """`compare` on Ray, as `rate_on_ray` is `rate`. Pairs with the same prompt go to the same worker."""
    task: dict[str, Any] = {"protocols": load_protocols(protocols), "repeats": repeats}
    table = Input(pairs, partial(_checked, _read_pairs, partial(compare, **task)), _PAIR_COLUMNS)
    stages = [_judging(compare, judge, task) for judge in panel(model, **settings)]
    return Cluster(address, workers, store, limits or Limits()).run(table, stages, Path(out), COMPARED)


def apply_on_ray(
    router: Router | PathLike,
    pairs: Source,
    verdicts: "Source | None" = None,
    *,
    out: PathLike,
    address: str = "local",
    workers: int | None = None,
    store: PathLike | None = None,
    limits: Limits | None = None,
    **live: Any,
) -> ClusterRun:
    """`apply_router` on Ray, as `rate_on_ray` is `rate`. Each worker holds all of the router's judges."""
    given = Router.load(router)
    refuse_overwrite([Path(out)], given.inputs + paths_of(verdicts))
    if given.connected and verdicts is None and not live:
        raise InputError("Workers cannot share this router's judges. Give `verdicts` or `judges`, or its file.")
    if verdicts is None:
        seats = seats_for(given.experts, **live)
        judges = list(dict.fromkeys(seat.judge for seat in seats))
        source: dict[str, Any] = {"judges": judges, "protocols": [seat.protocol for seat in seats]}
        identity: object = [judge.model_dump(mode="json") for judge in judges]
    else:
        judges, store, source = [], ":memory:", {"verdicts": read_verdicts(verdicts)}
        given.using(**source, **live)  # verdicts of other judges are refused before Ray starts
        identity = int(pd.util.hash_pandas_object(source["verdicts"].astype("str")).sum())
    start = partial(_start_router, given.to_json(), source)
    stage = Stage("the router", [given.fingerprint, identity], start, max(map(_gpus, judges), default=0))
    cluster = Cluster(address, workers, store, limits or Limits())
    return cluster.run(Input(pairs, _read_pairs, _PAIR_COLUMNS), [stage], Path(out), DECIDED)


def _judging(job: Callable[..., Judged], judge: Judge, task: dict[str, Any]) -> Stage:
    """One judge's pass. Judges take turns, so that a worker holds one model at a time."""

    def work(runner: Runner, rows: pd.DataFrame) -> Done:
        judged = job(rows, judge, runner=runner, **task)
        return Done(judged.table, judged.complete)

    identity = [job.__name__, judge.model_dump(mode="json"), to_jsonable_python(task)]
    return Stage(judge.label, identity, lambda runner: partial(work, runner), _gpus(judge))


def _start_router(frozen: str, source: dict[str, Any], runner: Runner) -> Work:
    router = Router.from_json(frozen).using(**source, runner=None if "verdicts" in source else runner)

    def work(rows: pd.DataFrame) -> Done:
        before = router.source.unanswered
        return Done(router.decide(_read_pairs(rows)), router.source.unanswered == before)

    return work


def _checked(read: Callable[[Source], pd.DataFrame], job: Callable[..., Judged], source: Source) -> pd.DataFrame:
    """The rows, once a dry run on the first has shown that the job can use their columns."""
    frame = read(source)
    job(frame.head(1), Judge.from_function(lambda prompt: ""), store=":memory:", dry_run=True)
    return frame


def _read_pairs(source: Source) -> pd.DataFrame:
    return with_usable_history(read_table(source, schemas.PAIRS))


def _gpus(judge: Judge) -> int:
    if judge.engine not in ("vllm", "transformers") or judge.options.get("device") == "cpu":
        return 0
    sizes: Any = [judge.options.get(f"{way}_parallel_size", 1) for way in ("tensor", "pipeline")]
    return int(sizes[0] * sizes[1])
