"""Saved concepts: the Parquet file that holds one, and a workspace's store of named ones."""
