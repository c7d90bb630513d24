"""Each job as a Prefect task, for your own flows. The arguments are those of `iblearn`.

A task is tried again after an I/O error that may pass. None is cached: the workspace is the cache.
"""

import iblearn
from iblearn.flows.orchestration.prefect_settings import prefect_defaults

with prefect_defaults():  # Importing Prefect would otherwise send analytics.
    from iblearn.flows.orchestration.prefect_flow import as_task

ingest = as_task(iblearn.ingest)
run = as_task(iblearn.run)
condense = as_task(iblearn.condense)
predict = as_task(iblearn.predict)
update = as_task(iblearn.update)
concept = as_task(iblearn.concept)
sql = as_task(iblearn.sql)
report = as_task(iblearn.report)
export = as_task(iblearn.export)
load = as_task(iblearn.load)
save = as_task(iblearn.save)
