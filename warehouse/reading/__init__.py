"""The one file reader.

    files → named columns of text cells (`formats`, one module and one line of `FORMATS` each)
    → evidence from every cell → a form for each column → typed batches → roles (`columns`)

`table` drives these steps to write Parquet, and `stream` replays saved decisions on another file.
"""
