"""The one formatter: results as `blocks`, in `figures` that the report shares."""
