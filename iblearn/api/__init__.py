"""The public functions. Each turns its keywords into a job of `flows`, and wraps the result."""
