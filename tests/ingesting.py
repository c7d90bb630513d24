"""Ingesting with options as one object, as the warehouse's tests have them."""

from contextlib import ExitStack

from iblearn.flows.ingest import stage
from iblearn.flows.references import DataSpec, data_keys
from iblearn.warehouse.reading.options import ReadOptions


def ingest(workspace, data, name=None, options=None, like=None, remember=False):
    keys = data_keys(workspace, data) | dict(options or ReadOptions()) | {"remember": remember}
    with ExitStack() as stack:
        return stage(stack, workspace, DataSpec(**keys), name, like and like.reading).commit()
