"""``fit``: the front door for logs of past decisions."""

import os
from pathlib import Path
from typing import Any

from q_learning.deep.settings import DeepSettings
from q_learning.errors import InputError, require_deep
from q_learning.offline.settings import (
    NETWORK_HOLDOUT,
    NETWORK_NAMES,
    TABLE_HOLDOUT,
    FitSettings,
    NetworkFitSettings,
    TableFitSettings,
)
from q_learning.offline.table import fit_table
from q_learning.offline.verdicts import network_verdict, table_verdict
from q_learning.problems.files import as_list
from q_learning.problems.log import Log
from q_learning.problems.log_options import LogOptions
from q_learning.problems.log_reader import read_log
from q_learning.problems.problem import Problem
from q_learning.progress import Callback
from q_learning.runs.fitted import FittedNetwork, FittedRun, FittedTable
from q_learning.runs.folder import Out, folder_for
from q_learning.settings import option, refuse_unknown

TABLE_ONLY = [*TableFitSettings.names(), "start"]
NETWORK_ONLY = [*NetworkFitSettings.names(), *NETWORK_NAMES]


def fit(
    log: Any,
    *,
    unlabeled: Any = None,
    out: Out = None,
    callback: Callback | None = None,
    **settings: Any,
) -> FittedRun:
    """Learn a policy from a log, and say whether it is better than the logged one.

    ``log`` is a CSV or Parquet file, a data frame, a dict of columns, a Minari dataset, or a list
    of them. ``unlabeled`` is the same, with no rewards. ``settings`` are the options of
    ``qlearn fit``, with underscores. Nothing is written unless ``out`` names a folder (True for a
    new one under ``runs/``).
    """
    refuse_unknown(
        settings, [*FitSettings.names(), *TABLE_ONLY, *NETWORK_ONLY, *LogOptions.names()]
    )
    named = {name: value for name, value in settings.items() if value is not None}
    options = LogOptions.take(named)
    rest = dict(named)
    common, table = FitSettings.take(rest), TableFitSettings.take(rest)
    network = NetworkFitSettings.take(rest)
    deep = {name: value for name, value in DeepSettings(**rest).as_dict().items() if name in rest}
    checked = common.as_dict() | table.as_dict() | network.as_dict() | deep
    named = {name: checked[name] for name in named}
    if common.reweight and not as_list(unlabeled):
        raise InputError(f"{option('reweight')} needs {option('unlabeled')}.")
    paths = _paths(log)
    with folder_for(out, paths[0] if paths else "log") as folder:
        real = None if common.method is None else common.method == "cql"
        read = read_log(log, options, unlabeled, real)
        _refuse_misfits(read, named)
        extra = {"unlabeled": _paths(unlabeled)} if as_list(unlabeled) else {}
        source = {
            "name": paths if paths[1:] else "".join(paths),
            "options": options.as_dict() | extra,
        }
        problem = Problem(read.name, source=source if paths and all(extra.values()) else {})
        fields = {"problem": problem, "named": named, "actions": read.actions}
        run: FittedRun
        if read.states is None:
            run = _network_run(read, common, network, deep, callback, fields)
        else:
            run = _table_run(read, common, table, fields)
        if folder:
            run.write(folder)
    return run


def _paths(sources: Any) -> list[str]:
    """Where the logs are, unless one is a Python object."""
    listed = as_list(sources)
    if not all(isinstance(source, str | os.PathLike) for source in listed):
        return []
    return [str(Path(source).absolute()) for source in listed]


def _refuse_misfits(log: Log, named: dict[str, Any]) -> None:
    if log.states is None:
        barred, kind, other = TABLE_ONLY, "real-valued states, so it gets a network", "q-learning"
    else:
        barred, kind, other = NETWORK_ONLY, "labels for states, so it gets a table", "cql"
    for name in barred:
        if name in named:
            raise InputError(
                f"{option(name)} does not apply: {log.name} is read as having {kind}. "
                f"{option('method')} {other} changes that."
            )


def _table_run(
    log: Log, common: FitSettings, table: TableFitSettings, fields: dict[str, Any]
) -> FittedTable:
    assert log.states is not None
    found = fit_table(log, common, table)
    used = {"method": "q-learning", "holdout": TABLE_HOLDOUT} | common.as_dict() | table.as_dict()
    return FittedTable(
        settings=used,
        verdict=table_verdict(log, found, common.gamma),
        states=log.states,
        policy=found.policy,
        q=0.0 - found.q if log.costs else found.q,
        visits=found.visits,
        **fields,
    )


def _network_run(
    log: Log,
    common: FitSettings,
    network: NetworkFitSettings,
    named: dict[str, Any],
    callback: Callback | None,
    fields: dict[str, Any],
) -> FittedNetwork:
    require_deep("A log with real-valued states")
    from q_learning.offline.cql import deep_settings
    from q_learning.offline.network import fit_network

    deep = deep_settings(named)
    found = fit_network(log, common, network, deep, callback)
    used = {"method": "cql", "holdout": NETWORK_HOLDOUT} | common.as_dict() | network.as_dict()
    used |= {name: value for name, value in deep.as_dict().items() if name in NETWORK_NAMES}
    used["updates"] = int(found.trained.curve["updates"][-1])  # fewer, if the callback stopped it
    return FittedNetwork(
        settings=used,
        verdict=network_verdict(log, found, common.gamma),
        weights=found.trained.weights,
        curve=found.trained.curve,
        **fields,
    )
