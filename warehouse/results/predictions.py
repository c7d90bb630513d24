"""The SQL of the views of single predictions. `{trials}` stands for the files that hold them."""

TYPES = {
    "labels": "varchar[]",
    "predictions": """struct(row_id bigint, label integer, prediction integer,
        probabilities double[], "value" double, predicted_value double)[]""",
}
"""Columns of the files that the `trials` view leaves out. A prediction points into `labels`."""

_ROWS = """select trial_id, dataset, learner, params, repetition, labels,
    coalesce(test_version, dataset_version) as dataset_version, unnest(predictions) as one
    from {trials}"""

QUERIES = {
    "predictions": f"""
select trial_id, one.row_id as row_id, labels[one.label + 1] as label,
    labels[one.prediction + 1] as prediction,
    case when one.probabilities is not null then map(labels, one.probabilities) end
        as probabilities,
    one."value" as "value", one.predicted_value as predicted_value,
    dataset, dataset_version, learner, params, repetition
from ({_ROWS})""",
    # Each setting counts once, however many of its trials tested the row.
    "suspects": f"""
with own as (
    select any_value(dataset) as dataset, dataset_version, one.row_id as row_id,
        labels[one.label + 1] as label, avg(one.probabilities[one.label + 1]) as probability,
        mode(labels[one.prediction + 1]) filter (one.prediction != one.label) as other,
        count(*) as predictions
    from ({_ROWS}) where one.probabilities is not null and learner != 'majority'
    group by dataset_version, one.row_id, labels[one.label + 1], learner, params
), averaged as (
    select any_value(dataset) as dataset, dataset_version, row_id, label,
        mode(other) as likelier_label, avg(probability) as probability,
        sum(predictions)::bigint as predictions
    from own group by dataset_version, row_id, label
)
select *, row_number() over (partition by dataset_version order by probability, row_id) as rank
from averaged where likelier_label is not null order by dataset, dataset_version, rank""",
}
