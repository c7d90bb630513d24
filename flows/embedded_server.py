"""A Prefect server for one run, for users who have configured none.

Prefect's own temporary server is a child process, which a killed run leaves behind and which
Ctrl-C stops before the run can report to it. This one is a thread, so it lives exactly as long
as the run, and Prefect is imported once instead of twice.
"""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn
from filelock import FileLock
from prefect.events.worker import EventsWorker
from prefect.logging.handlers import APILogWorker
from prefect.server.api.server import create_app
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings


@contextmanager
def embedded_server() -> Iterator[str]:
    """Serve Prefect's API on a free loopback port, and send the block's flows there."""
    home = get_current_settings().home
    app = create_app(ephemeral=True, final=True)
    server = uvicorn.Server(uvicorn.Config(app, log_config=None, log_level="critical"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        try:
            # Two first starts at once would race on the migrations of Prefect's database.
            with FileLock(home / "iblearn-start.lock"):
                thread.start()
                while thread.is_alive() and not server.started:
                    time.sleep(0.02)
            if not server.started:
                raise OSError(f"Prefect's embedded server cannot start in {home}. Try --direct.")
            with temporary_settings({PREFECT_API_URL: url}):
                try:
                    yield url
                finally:
                    EventsWorker.drain_all()
                    APILogWorker.drain_all()
        finally:
            server.should_exit = True
            if thread.is_alive():
                thread.join()
