"""Submit, follow and steer Smial's experiments. `docs/scheduling.md` is the guide."""

from smial_client._client import Client
from smial_client._connection import Error
from smial_client._messages import Value, experiment, kpis, parameters
from smial_client.v1.api_pb2 import NodeRequest, SubmitRequest
from smial_client.v1.experiment_pb2 import Experiment, State
from smial_client.v1.scheduling_pb2 import Accepted, Event, EventKind, Selection

__all__ = [
    "Accepted",
    "Client",
    "Error",
    "Event",
    "EventKind",
    "Experiment",
    "NodeRequest",
    "Selection",
    "State",
    "SubmitRequest",
    "Value",
    "experiment",
    "kpis",
    "parameters",
]
