"""Swapping, adding and removing kept rows to raise the soft vote's leave-one-out accuracy.

A sample of rows are the judges. Each hears only its few nearest kept rows, so a move at one kept
row is weighed by the judges around it, and a round costs the same per judge at any size.
"""

from typing import NamedTuple

import numpy as np

from ibl_core.arrays import Flags, Floats, Ints
from ibl_core.compiled import kernel, step
from ibl_core.metric import Metric, measure
from ibl_core.search.points import grouped
from ibl_core.selectors.condenser.soft_vote import pull

_TRIED = 64
"""Rows tried in each kept row's place, itself included."""
_NEARBY = 4
"""They are drawn from the judges that have it among this many nearest."""
_SILENCE = 1e-200


class Hearing(NamedTuple):
    """One round's state. The judges are its first rows. A seat is a place in `kept`, and a voice
    is one seat as one judge hears it."""

    source: Ints
    """Where this round's rows came from. Its own copy has each seat's judges close together."""
    values: Floats
    labels: Ints
    is_kept: Flags
    kept_of_class: Ints
    kept: Ints
    seat_of_voice: Ints
    """By judge and rank."""
    pull_of_voice: Floats
    voice_agrees: Flags
    unit: Floats
    """Per judge, the blurred distance that has a pull of 1."""
    added: Floats
    """Per judge, the pull of rows added in this round: those that agree, and all."""
    voices: Ints
    """Flat voice numbers, by seat. Those of a seat start at `first_voice`."""
    first_voice: Ints
    blur: float

    @classmethod
    def of(
        cls,
        values: Floats,
        labels: Ints,
        kept: Ints,
        judges: Ints,
        nearest: tuple[Ints, Floats],
        blur: float,
    ) -> "Hearing":
        order = np.argsort(nearest[0][:, 0], kind="stable")
        seats, distance = nearest[0][order], nearest[1][order] + blur
        source = np.concatenate([judges[order], np.setdiff1d(kept, judges)])
        by_source = np.argsort(source)
        kept = by_source[np.searchsorted(source, kept, sorter=by_source)]
        values, labels = values[source], labels[source]
        is_kept = np.zeros(len(labels), bool)
        is_kept[kept] = True
        per_seat = np.bincount(seats.ravel(), minlength=len(kept))
        hearing = cls(
            source,
            values,
            labels,
            is_kept,
            np.bincount(labels[kept]),
            kept,
            seats,
            distance,
            labels[kept][seats] == labels[: len(judges), None],
            distance[:, 0].copy(),
            np.zeros((len(judges), 2)),
            grouped(seats.ravel(), np.arange(seats.size)),
            np.concatenate([[0], np.cumsum(per_seat)]),
            blur,
        )
        _distances_to_pulls(hearing)
        return hearing


class _Trial(NamedTuple):
    """Rows being tried at one seat, with a score each for replacing it and for joining it."""

    row: Ints
    label: Ints
    columns: Floats
    pull: Floats
    replacing: Floats
    joining: Floats

    @classmethod
    def of(cls, width: int, size: int) -> "_Trial":
        row, label = np.zeros((2, size), np.int64)
        return cls(row, label, np.zeros((width, size)), *np.zeros((3, size)))


class Offers(NamedTuple):
    """Per seat: the best row to add beside it, what that would gain, and what the seat is worth."""

    row: Ints
    gain: Floats
    worth: Floats


def swap(hearing: Hearing, metric: Metric, rng: np.random.Generator) -> Offers:
    """Give each seat to the best of some rows near it."""
    seats, width = len(hearing.kept), hearing.values.shape[1]
    offers = Offers(np.full(seats, -1), np.full(seats, -np.inf), np.zeros(seats))
    trials = _Trial.of(width, _TRIED), _Trial.of(width, 1)
    turns = hearing.voices.size * width // 10_000_000 + 1  # Each lets Ctrl-C in.
    for part in np.array_split(rng.permutation(seats), turns):
        _swap(hearing, metric, part, rng.random(len(part)), *trials, offers)
    return offers


def add(hearing: Hearing, metric: Metric, offers: Offers, most: int) -> Ints:
    """The kept rows, and those of the best offers that still hold once better ones are taken."""
    order = np.argsort(-offers.gain, kind="stable")
    order = order[offers.row[order] >= 0]
    taken = np.empty(most, np.int64)
    single = _Trial.of(hearing.values.shape[1], 1)
    count = _add(hearing, metric, offers, order, single, taken)
    return np.take(hearing.source, np.concatenate([hearing.kept, taken[:count]]))


def remove(hearing: Hearing, offers: Offers, count: int) -> Ints:
    """The kept rows that stay when `count` of the least useful go, never a class's last."""
    _remove(hearing, offers, np.argsort(offers.worth, kind="stable"), count)
    return hearing.source[hearing.kept[hearing.is_kept[hearing.kept]]]


@kernel
def _distances_to_pulls(hearing: Hearing) -> None:
    for judge in range(len(hearing.unit)):
        for rank, seat in enumerate(hearing.seat_of_voice[judge]):
            ratio = hearing.unit[judge] / hearing.pull_of_voice[judge, rank]
            hearing.pull_of_voice[judge, rank] = pull(ratio) * (hearing.kept[seat] != judge)


@step
def _others(hearing: Hearing, voice: int) -> tuple[int, float, float, float, float]:
    """The judge; agreeing and total pull without this voice; and the same with it."""
    judge, own_rank = divmod(voice, hearing.seat_of_voice.shape[1])
    pulls, agrees = hearing.pull_of_voice[judge], hearing.voice_agrees[judge]
    agreeing, total = hearing.added[judge, 0], hearing.added[judge, 1] + _SILENCE
    for rank in range(len(pulls)):  # Not by subtracting, since one pull can dwarf the others.
        strength = pulls[rank] * (rank != own_rank)
        agreeing, total = agreeing + strength * agrees[rank], total + strength
    own_agreeing, own = pulls[own_rank] * agrees[own_rank], pulls[own_rank]
    return judge, agreeing, total, agreeing + own_agreeing, total + own


@step
def _enter(hearing: Hearing, trial: _Trial, slot: int, row: int) -> None:
    trial.row[slot], trial.label[slot] = row, hearing.labels[row]
    for attribute in range(len(trial.columns)):
        trial.columns[attribute, slot] = hearing.values[row, attribute]


@step
def _hear(hearing: Hearing, metric: Metric, judge: int, trial: _Trial) -> None:
    unit = hearing.unit[judge]
    measure(metric, hearing.values[judge], trial.columns, trial.pull)
    for slot in range(len(trial.pull)):
        strength = pull(unit / (trial.pull[slot] + hearing.blur))
        trial.pull[slot] = strength if trial.row[slot] != judge else 0.0


@step
def _score(hearing: Hearing, metric: Metric, seat: int, trial: _Trial) -> None:
    """The change in the judges' summed scores, for each row on trial."""
    for slot in range(len(trial.row)):
        trial.replacing[slot] = trial.joining[slot] = 0.0
    for voice in hearing.voices[hearing.first_voice[seat] : hearing.first_voice[seat + 1]]:
        judge, agreeing, total, all_agreeing, all_total = _others(hearing, voice)
        label, now = hearing.labels[judge], all_agreeing / all_total
        _hear(hearing, metric, judge, trial)
        for slot in range(len(trial.row)):
            strength = trial.pull[slot]
            support = strength if trial.label[slot] == label else 0.0
            trial.replacing[slot] += (agreeing + support) / (total + strength) - now
            trial.joining[slot] += (all_agreeing + support) / (all_total + strength) - now


@step
def _worth(hearing: Hearing, seat: int) -> float:
    worth = 0.0
    for voice in hearing.voices[hearing.first_voice[seat] : hearing.first_voice[seat + 1]]:
        _, agreeing, total, all_agreeing, all_total = _others(hearing, voice)
        worth += all_agreeing / all_total - agreeing / total
    return worth


@step
def _draw_rows(hearing: Hearing, seat: int, draw: float, trial: _Trial) -> int:
    """Spread the trial evenly over the nearby rows that are not kept. Returns how many it has."""
    voices = hearing.voices[hearing.first_voice[seat] : hearing.first_voice[seat + 1]]
    ranks, nearby, count = hearing.seat_of_voice.shape[1], 0, 0
    for voice in voices:
        nearby += voice % ranks < _NEARBY
    for voice in voices:
        row = voice // ranks
        if voice % ranks < _NEARBY and not hearing.is_kept[row]:
            draw += len(trial.row) / nearby
            if draw >= 1 and count < len(trial.row):
                _enter(hearing, trial, count, row)
                draw, count = draw - 1, count + 1
    return count


@kernel
def _swap(
    hearing: Hearing,
    metric: Metric,
    seats: Ints,
    draws: Floats,
    trial: _Trial,
    single: _Trial,
    offers: Offers,
) -> None:
    for at, seat in enumerate(seats):
        count = _draw_rows(hearing, seat, draws[at], trial)
        _score(hearing, metric, seat, trial)
        holder, best, gain = hearing.kept[seat], -1, 1e-9
        own = hearing.labels[holder]
        for slot in range(count):
            allowed = trial.label[slot] == own or hearing.kept_of_class[own] > 1
            if allowed and trial.replacing[slot] > gain:
                best, gain = slot, trial.replacing[slot]
        if best >= 0:
            _enter(hearing, single, 0, trial.row[best])
            for voice in hearing.voices[hearing.first_voice[seat] : hearing.first_voice[seat + 1]]:
                judge, rank = divmod(voice, hearing.seat_of_voice.shape[1])
                _hear(hearing, metric, judge, single)
                hearing.pull_of_voice[judge, rank] = single.pull[0]
                agrees = hearing.labels[judge] == single.label[0]
                hearing.voice_agrees[judge, rank] = agrees
            _set_kept(hearing, holder, False)
            _set_kept(hearing, trial.row[best], True)
            hearing.kept[seat] = trial.row[best]
            _score(hearing, metric, seat, trial)
        for slot in range(count):
            if slot != best and trial.joining[slot] > offers.gain[seat]:
                offers.row[seat], offers.gain[seat] = trial.row[slot], trial.joining[slot]
        offers.worth[seat] = _worth(hearing, seat)


@step
def _set_kept(hearing: Hearing, row: int, is_kept: bool) -> None:
    hearing.is_kept[row] = is_kept
    hearing.kept_of_class[hearing.labels[row]] += 1 if is_kept else -1


@kernel
def _add(
    hearing: Hearing, metric: Metric, offers: Offers, seats: Ints, single: _Trial, taken: Ints
) -> int:
    count = 0
    for seat in seats:
        row = offers.row[seat]
        if count == len(taken) or hearing.is_kept[row]:
            continue
        _enter(hearing, single, 0, row)
        _score(hearing, metric, seat, single)
        if single.joining[0] < offers.gain[seat] - abs(offers.gain[seat]) / 2:
            continue
        for voice in hearing.voices[hearing.first_voice[seat] : hearing.first_voice[seat + 1]]:
            judge = voice // hearing.seat_of_voice.shape[1]
            _hear(hearing, metric, judge, single)
            agrees = hearing.labels[judge] == hearing.labels[row]
            hearing.added[judge, 0] += single.pull[0] * agrees
            hearing.added[judge, 1] += single.pull[0]
        _set_kept(hearing, row, True)
        taken[count] = row
        count += 1
    return count


@kernel
def _remove(hearing: Hearing, offers: Offers, seats: Ints, count: int) -> None:
    """A seat whose worth has risen, as its twin went, is passed over unless too few are left."""
    bar = offers.worth[seats[min(count, len(seats) - 1)]]
    for is_last_pass in (False, True):
        for seat in seats:
            row = hearing.kept[seat]
            can_go = hearing.is_kept[row] and hearing.kept_of_class[hearing.labels[row]] > 1
            if count and can_go and (is_last_pass or _worth(hearing, seat) <= bar):
                for at in range(hearing.first_voice[seat], hearing.first_voice[seat + 1]):
                    judge, rank = divmod(hearing.voices[at], hearing.seat_of_voice.shape[1])
                    hearing.pull_of_voice[judge, rank] = 0.0
                _set_kept(hearing, row, False)
                count -= 1
