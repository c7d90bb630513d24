"""Which name an update adds a version to, and the concept that a new name starts from."""

from dataclasses import dataclass
from pathlib import Path

from ibl_core.errors import InputError

from ....warehouse.concepts import store
from ....warehouse.concepts.saved import SavedConcept
from ....warehouse.reading.files import File, content_hash
from ....warehouse.workspace import Workspace
from ... import references
from ..loading import load


@dataclass(frozen=True)
class Origin:
    """A concept from which a name is to go on. `key` tells it from any other."""

    saved: SavedConcept
    key: str


def name_and_origin(
    workspace: Workspace, reference: str | Path, name: str | None, may_start: bool
) -> tuple[str, Origin | None]:
    match references.concept(workspace, reference):
        case Path() as path:
            key, usual = content_hash([File.at(path, path.name)]), path.stem
        case store.Version() as version if name in (None, version.name):
            if version != store.find(workspace, version.name):
                raise InputError(f"{version} does not serve. Give `name` to branch off.")
            return version.name, None
        case store.Version() as version:
            key, usual = str(version), version.name
        case references.TrialId(key):
            usual = f"trial-{key[:8]}"
        case _ if may_start:
            return name or str(reference), None
        case _:
            known = ", ".join(version.name for version in store.listing(workspace))
            raise InputError(
                f"There is no concept {str(reference)!r}. To start one, give `learner='ib3'` and "
                "`target`." + f" The workspace has: {known}." * bool(known)
            )
    return name or usual, Origin(load(workspace, reference), key)
