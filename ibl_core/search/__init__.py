"""The one exact neighbour search.

Equal rows collapse into points (`points`), and points lie in small columnar leaves (`layout`).
Only `metric.measure`, on a whole leaf and in float64, ever decides who is nearest. The rest
exists to skip leaves, by proving a lower bound on their distance:

- `scan` bounds every leaf for a block of queries with one float32 matrix product;
- `tree` bounds whole groups of leaves by their boxes, which wins in few dimensions.

`space` picks between them by measured cost, and `gather` searches either for one query. A loose
bound costs time, never an answer, so results do not depend on method, block size or threads.
`index` is the interface for a fixed set of rows; the incremental learners drive a `Space`.
"""
