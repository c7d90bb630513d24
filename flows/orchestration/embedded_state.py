"""What the embedded server keeps, in `PREFECT_HOME/iblearn`: a password and a database.

The user's own Prefect database is never opened, since migrating it would lock an older Prefect out.
"""

import secrets
import shutil
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import prefect
from prefect.client.orchestration import get_client
from prefect.client.schemas import filters
from prefect.exceptions import ObjectNotFound
from prefect.settings import get_current_settings

HISTORY = timedelta(days=30)


def state_folder() -> Path:
    """The folder, which only its owner can enter."""
    folder = get_current_settings().home.absolute() / "iblearn"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def password(folder: Path) -> tuple[str, Path | None]:
    """The user's password, or else a generated one and its file."""
    settings = get_current_settings()
    if configured := settings.server.api.auth_string or settings.api.auth_string:
        return configured.get_secret_value(), None
    file = folder / "password"
    file.touch(mode=0o600)
    file.chmod(0o600)
    if not file.read_text("utf-8").strip():
        file.write_text(f"ibl:{secrets.token_urlsafe(24)}", "utf-8")
    return file.read_text("utf-8").strip(), file


def storage_settings(folder: Path) -> dict[Any, Any]:
    """Each version of Prefect gets a database, so that two installations can share the folder."""
    ours = folder / f"prefect-{prefect.__version__}"
    ours.mkdir(exist_ok=True)
    ours.touch()  # It is in use.
    return {
        "server.database.connection_url": f"sqlite+aiosqlite:///{ours / 'prefect.db'}",
        # By default the UI's files are unpacked into the installation, which may be read-only.
        "server.ui.static_directory": str(ours / "ui"),
        "server.services.db_vacuum.enabled": {"events", "flow_runs"},
        "server.services.db_vacuum.retention_period": HISTORY,
    }


def delete_old_history(folder: Path) -> None:
    """Delete a page of old runs, and the databases of versions that are no longer used.

    Prefect's vacuum service does not delete runs in the server of `ibl run`, nor killed ones.
    """
    cutoff = datetime.now(UTC) - HISTORY
    old = filters.FlowRunFilter.model_validate({"expected_start_time": {"before_": cutoff}})
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=old):
            its = filters.ArtifactFilter.model_validate({"flow_run_id": {"any_": [run.id]}})
            with suppress(ObjectNotFound):  # The vacuum service may have been quicker.
                for artifact in client.read_artifacts(artifact_filter=its):
                    client.delete_artifact(artifact.id)
                client.delete_flow_run(run.id)
    for version in folder.glob("prefect-*"):
        with suppress(FileNotFoundError):  # A server that stops removes its write-ahead log.
            written = max(path.stat().st_mtime for path in (version, *version.iterdir()))
            if written < cutoff.timestamp():
                shutil.rmtree(version)
