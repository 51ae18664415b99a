"""Makes requests from plain values, and plain values from results."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from pathlib import Path
from typing import Any

from smial_client.v1.api_pb2 import NodeRequest, Setting, Source, SubmitRequest
from smial_client.v1.experiment_pb2 import DescriptionFile, Experiment

Value = str | int | float | bool


def experiment(
    benchmark: str | Path,
    system: str | Path,
    parameters: Mapping[str, Value] | None = None,
    system_parameters: Mapping[str, Value] | None = None,
    *,
    key: str = "",
    tags: Iterable[str] = (),
    priority: int = 0,
    start: datetime | None = None,
    paused: bool = False,
    system_labels: Mapping[str, str] | None = None,
    reservation: str = "",
) -> SubmitRequest:
    """A `Path` is a description, and a text a name in the catalog or an endpoint's URL."""
    return SubmitRequest(
        benchmark=_source(benchmark),
        system=_source(system),
        parameters=_settings(parameters),
        system_parameters=_settings(system_parameters),
        idempotency_key=key,
        tags=texts(tags),
        priority=priority,
        start_unix_ms=unix_ms(start),
        paused=paused,
        system_nodes=NodeRequest(labels=system_labels),
        reservation=reservation,
    )


def kpis(result: Experiment) -> dict[str, float]:
    """Empty unless the experiment has finished."""
    return {kpi.name: kpi.value for kpi in result.kpis}


def parameters(result: Experiment, *, system: bool = False) -> dict[str, Any]:
    """The benchmark's parameters or the system's, with defaults filled in."""
    text = result.system_parameters_json if system else result.parameters_json
    return dict(json.loads(text or "{}"))


def texts(given: Iterable[str]) -> list[str]:
    """A lone text is one, and not its characters."""
    return [given] if isinstance(given, str) else list(given)


def unix_ms(time: datetime | None) -> int | None:
    return None if time is None else round(time.timestamp() * 1000)


def _source(given: str | Path) -> Source:
    if isinstance(given, str):
        return Source(url=given) if "://" in given else Source(name=given)
    text, folder = given.read_text(encoding="utf-8"), str(given.absolute().parent)
    return Source(file=DescriptionFile(file_name=given.name, directory=folder, text=text))


def _settings(values: Mapping[str, Value] | None) -> list[Setting]:
    return [
        Setting(name=name, text=value if isinstance(value, str) else json.dumps(value))
        for name, value in sorted((values or {}).items())
    ]
