"""The jobs on concepts: loading, condensing, predicting and updating."""
