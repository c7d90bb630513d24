"""What runs: experiment files, their steps, the Prefect flows around them, and the CLI."""
