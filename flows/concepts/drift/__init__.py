"""Whether the rows to be scored are like those that a concept learned from.

`training` takes what a concept holds of each attribute, `monitor` summarises a file in constant
memory, and `rules` compares the two. docs/concepts.md states the rules.
"""
