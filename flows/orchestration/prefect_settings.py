"""Private and quiet defaults for Prefect. The user's own environment has the last word."""

import logging.config
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.request import getproxies

_LOOPBACK = "127.0.0.1,localhost,::1"
# Prefect reads this when it is imported, and at every event that it might report.
_NO_TRACKING = {"DO_NOT_TRACK": "1"}
_SETTINGS = {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    # Prefect's default lets any page in the user's browser read a server on loopback.
    "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": "http://127.0.0.1",
    "PREFECT_SERVER_UI_API_URL": "/api",
    "PREFECT_RUNNER_POLL_FREQUENCY": "3",
}
# Only the terminal is quiet: a server still gets the logs.
_CONSOLE_LEVEL = "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL"
_QUIET = {_CONSOLE_LEVEL: "CRITICAL", "DASK_LOGGING__DISTRIBUTED": "critical"}


def keep_private() -> None:
    """For the rest of this process, send no analytics, and no loopback request to a proxy."""
    os.environ.update(_private_variables())


def configure_prefect() -> None:
    """Set every default for the rest of this process. Call it before anything imports Prefect."""
    os.environ.update(_private_variables() | _unless_set(_SETTINGS | _QUIET))


@contextmanager
def prefect_defaults() -> Iterator[None]:
    """Import Prefect, and set every default for the length of the block."""
    variables = _private_variables() | _unless_set(_QUIET)
    before = {name: os.environ[name] for name in variables if name in os.environ}
    # Not `_SETTINGS`: Prefect keeps for good those that it finds when it is imported.
    os.environ.update(variables)
    try:
        import prefect.settings

        updates = {getattr(prefect.settings, n): v for n, v in _unless_set(_SETTINGS).items()}
        with prefect.settings.temporary_settings(updates):
            yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
        if _CONSOLE_LEVEL in variables:
            _restore_console_log()


def _restore_console_log() -> None:
    from prefect.logging.configuration import setup_logging

    # Prefect's usual level is 0, which `setup_logging` would not set a second time.
    usual = {"console": {"level": "NOTSET"}}
    with suppress(ValueError):  # The user's logging.yml may have no such handler.
        logging.config.dictConfig({"version": 1, "incremental": True, "handlers": usual})
    setup_logging()


def _private_variables() -> dict[str, str]:
    return _unless_set(_NO_TRACKING) | _loopback_without_proxy()


def _unless_set(defaults: dict[str, str]) -> dict[str, str]:
    return {name: value for name, value in defaults.items() if name not in os.environ}


def _loopback_without_proxy() -> dict[str, str]:
    """Prefect's HTTP and WebSocket clients take their proxies from the environment alone."""
    proxies = getproxies()
    exempt = proxies.get("no", "")
    if not proxies or exempt == "*" or exempt.endswith(_LOOPBACK):
        return {}
    proxies["no"] = f"{exempt},{_LOOPBACK}".lstrip(",")
    # All of them, because on macOS `no_proxy` alone would hide the system's proxies.
    return {f"{scheme}_proxy": value for scheme, value in proxies.items()}
