"""A concept's labels as text while it is updated, and in their own types when it is stored."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ibl_core.data.labels import Classes

from ....warehouse.concepts.as_text import for_files
from ....warehouse.concepts.saved import SavedConcept


def as_text(saved: SavedConcept) -> SavedConcept:
    """The concept with a learner of its own, and with labels as text, as the reader gives them."""
    saved = for_files(saved)
    return _relabelled(saved, saved.concept.classes.astype(object))


def typed(saved: SavedConcept) -> SavedConcept:
    assert saved.reading is not None
    texts = pa.array(saved.concept.classes, pa.string())
    classes = saved.reading.column(saved.target).as_classes(texts)
    return _relabelled(saved, classes.to_numpy(zero_copy_only=False))


def _relabelled(saved: SavedConcept, classes: Classes) -> SavedConcept:
    """With other names for the same classes, which may sort differently."""
    concept, order = saved.concept, np.argsort(classes)
    concept = replace(
        concept,
        classes=classes[order],
        class_counts=concept.class_counts[order],
        stored=replace(concept.stored, labels=np.argsort(order)[concept.stored.labels]),
    )
    return replace(saved, learner=type(saved.learner).from_concept(concept, **saved.params))
