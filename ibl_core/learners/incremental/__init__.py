"""One-pass training, which IB1 to IB4 share: `training` feeds segments of rows to `kernel`."""
