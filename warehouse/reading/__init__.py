"""The one file reader.

    bytes (`files`) → text cells (`sources`, through `delimited`, `arff` or `typed`)
    → evidence from every cell (`profile`) → a form for each column (`inference`)
    → typed batches (`conversion`) → a role for each column (`roles`)

`table` drives these steps to write Parquet, and `stream` replays saved decisions on another file.
"""
