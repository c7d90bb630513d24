"""Where work is carried out: on local cores, in a Prefect flow, on a schedule, or on Dask."""
