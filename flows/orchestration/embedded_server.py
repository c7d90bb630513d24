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
from contextlib import ExitStack, contextmanager
from contextvars import copy_context
from pathlib import Path

import uvicorn
from filelock import FileLock

from .prefect_settings import prefect_defaults


@contextmanager
def embedded_server(full: bool = False, port: int | None = 0) -> Iterator[Path | None]:
    """Serve Prefect's API on loopback, and send the block's flows there.

    A `full` server also has the UI and fires schedules. Port 0 is any free one, and None is
    Prefect's usual port if that is free. Gives the password's file, unless the user has set one.
    """
    with prefect_defaults(), _listen(port) as listener, ExitStack() as stack:
        # Only now, because importing Prefect may send analytics.
        from prefect.events.worker import EventsWorker
        from prefect.logging.handlers import APILogHandler
        from prefect.settings import temporary_settings

        from . import embedded_state

        folder = embedded_state.state_folder()
        # Two first starts at once would race on the password and on the database's migrations.
        with FileLock(folder / "start.lock"):
            password, password_file = embedded_state.password(folder)
            settings = embedded_state.storage_settings(folder)
            settings |= {"server.api.auth_string": password, "api.auth_string": password}
            stack.enter_context(temporary_settings(settings))
            stack.enter_context(_server_thread(listener, full, folder))
            url = f"http://127.0.0.1:{listener.getsockname()[1]}"
            stack.enter_context(temporary_settings({"api.url": f"{url}/api", "ui_url": url}))
            embedded_state.delete_old_history(folder)
        try:
            yield password_file
        finally:
            EventsWorker.drain_all()  # Prefect has no public way to wait for its events.
            APILogHandler().flush()


@contextmanager
def _server_thread(listener: socket.socket, full: bool, folder: Path) -> Iterator[None]:
    from prefect.server.api.server import create_app
    from prefect.server.database.dependencies import temporary_database_interface

    # Prefect otherwise keeps, for the whole process, the first database that it is asked for.
    with temporary_database_interface():
        # A cached app would not start its services a second time.
        app = create_app(ephemeral=not full, ignore_cache=True)
        config = uvicorn.Config(
            app, log_config=None, log_level="critical", timeout_graceful_shutdown=5
        )
        server = uvicorn.Server(config)
        # The context holds Prefect's settings.
        thread = threading.Thread(
            target=copy_context().run, args=(server.run, [listener]), daemon=True
        )
        try:
            import_path = list(sys.path)
            thread.start()
            while thread.is_alive() and not server.started:
                time.sleep(0.02)
            # The migrations put the current folder first, and with it a user's own `flows.py`.
            sys.path[:] = import_path
            if not server.started:
                raise OSError(f"Prefect's embedded server cannot start in {folder}.")
            yield
        finally:
            server.should_exit = True
            if thread.is_alive():
                thread.join()


def _listen(port: int | None) -> socket.socket:
    from prefect.settings import get_current_settings

    wanted = get_current_settings().server.api.port if port is None else port
    try:
        return socket.create_server(("127.0.0.1", wanted))
    except OSError:
        if port is not None:
            raise
        return _listen(0)
