"""A Prefect server for one `ibl run` or `ibl serve`, for users who have configured none.

Prefect's own temporary server is a child process, which a killed run leaves behind and which
Ctrl-C stops before the run can report to it. This one is a thread, so it lives exactly as long
as the run, and Prefect is imported once instead of twice.
"""

import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from filelock import FileLock
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.server.api.server import create_app
from prefect.settings import (
    PREFECT_API_URL,
    PREFECT_UI_STATIC_DIRECTORY,
    PREFECT_UI_URL,
    get_current_settings,
    temporary_settings,
)


@contextmanager
def embedded_server(full: bool = False, port: int | None = 0) -> Iterator[None]:
    """Serve Prefect's API on loopback, and send the block's flows there.

    A `full` server also has the UI and fires schedules. Port 0 is any free one, and None is
    Prefect's usual port if that is free.
    """
    home = get_current_settings().home
    with _listen(port) as listener:
        # By default the UI's files are unpacked into the installation, which may be read-only.
        with temporary_settings(set_defaults={PREFECT_UI_STATIC_DIRECTORY: str(home / "ui")}):
            app = create_app(ephemeral=not full, final=True)
        config = uvicorn.Config(
            app, log_config=None, log_level="critical", timeout_graceful_shutdown=5
        )
        server = uvicorn.Server(config)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        try:
            # Two first starts at once would race on the migrations of Prefect's database.
            with FileLock(home / "iblearn-start.lock"):
                import_path = list(sys.path)
                thread.start()
                while thread.is_alive() and not server.started:
                    time.sleep(0.02)
                # The migrations put the current folder first, and with it a user's own `flows.py`.
                sys.path[:] = import_path
            if not server.started:
                raise OSError(f"Prefect's embedded server cannot start in {home}.")
            with temporary_settings({PREFECT_API_URL: f"{url}/api", PREFECT_UI_URL: url}):
                try:
                    yield
                finally:
                    EventsWorker.drain_all()
                    APILogWorker.drain_all()
        finally:
            server.should_exit = True
            if thread.is_alive():
                thread.join()


def _listen(port: int | None) -> socket.socket:
    wanted = get_current_settings().server.api.port if port is None else port
    try:
        return socket.create_server(("127.0.0.1", wanted))
    except OSError:
        if port is not None:
            raise
        return _listen(0)
