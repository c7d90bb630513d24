"""From cells to the kind and role of each column."""
