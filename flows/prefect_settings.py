"""Private and quiet defaults, which Prefect reads when it is imported.

The user's own environment has the last word.
"""

import os

_PRIVATE = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
}
_OURS = {
    # Only the terminal is quiet: a server still gets the logs.
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
    # Prefect's default lets any page in the user's browser read a server on loopback.
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_RUNNER_POLL_FREQUENCY": "3",
    "DASK_LOGGING__DISTRIBUTED": "critical",
}


def keep_private() -> None:
    """Turn off analytics, and nothing else."""
    _set_defaults(_PRIVATE)


def configure_prefect() -> None:
    """Call this before anything imports Prefect."""
    _set_defaults(_PRIVATE | _OURS)


def _set_defaults(defaults: dict[str, str]) -> None:
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
