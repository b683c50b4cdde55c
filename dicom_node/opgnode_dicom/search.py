"""Find every series of a period in a PACS, even in one that caps its answers and does not say so."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta

from pynetdicom import build_context
from pynetdicom.association import Association

from opgnode_dicom.admission import is_own_result
from opgnode_dicom.errors import Refused
from opgnode_dicom.peer import Route
from opgnode_dicom.query import STUDY_ROOT_FIND, Series, find, identifier_of

_LEAST_CAP = 5
"""No archive is taken to cap its answers at fewer matches."""
_SECOND = timedelta(seconds=1)
_SHORTEST_WINDOW = timedelta(minutes=1)
_MOST_REFUSALS_IN_A_ROW = 30
"""Halving a century down to a minute takes fewer. An archive that refuses more refuses every query."""


@dataclass
class Found:
    """The series of a period, and the days of which the archive would not list all."""

    series: list[Series] = field(default_factory=list)
    incomplete_days: set[date] = field(default_factory=set)


def find_series(route: Route, first: date, last: date, modalities: Sequence[str]) -> Found:
    """Find the series of these modalities in studies from `first` to `last`, inclusive. Raises PeerError.

    It asks level by level, since many archives have no relational queries.
    """
    found = Found()
    period = _Window(datetime.combine(first, time.min), datetime.combine(last, time(23, 59, 59)))
    with route.associate([build_context(STUDY_ROOT_FIND)]) as association:
        for modality in modalities:
            search = _StudySearch(association, modality)
            for study_uid in sorted(search.all_in(period, search.ask(period))):
                found.series += _series_in_study(association, study_uid, modality)
            found.incomplete_days |= search.incomplete_days()
    found.series = list(dict.fromkeys(found.series))
    return found


@dataclass(frozen=True)
class _Window:
    """Whole days, or a part of one day. Both ends belong to it."""

    start: datetime
    end: datetime

    @property
    def keys(self) -> dict[str, str]:
        keys = {"StudyDate": f"{self.start:%Y%m%d}-{self.end:%Y%m%d}"}
        if self.end - self.start + _SECOND < timedelta(days=1):
            keys["StudyTime"] = f"{self.start:%H%M%S}-{self.end:%H%M%S}.999999"
        return keys

    def halves(self) -> list["_Window"]:
        """Return its two halves, or nothing if it is too short to be halved."""
        length = self.end - self.start + _SECOND
        if length <= _SHORTEST_WINDOW:
            return []
        half = timedelta(days=length.days // 2) if length.days > 1 else timedelta(seconds=length.total_seconds() // 2)
        return [_Window(self.start, self.start + half - _SECOND), _Window(self.start + half, self.end)]


@dataclass(frozen=True)
class _Answer:
    study_uids: frozenset[str]
    refused: bool = False


class _StudySearch:
    """Lists the studies of a period, and halves the period wherever an answer may be cut.

    An answer may be cut if it is refused, or is as long as the longest so far.
    """

    def __init__(self, association: Association, modality: str) -> None:
        self._association = association
        self._modality = modality
        self._longest = _LEAST_CAP
        self._has_cap = False
        self._refusals_in_a_row = 0
        self._unresolved: list[tuple[date, _Answer]] = []

    def ask(self, window: _Window) -> _Answer:
        query = identifier_of("STUDY", StudyInstanceUID="", ModalitiesInStudy=self._modality, **window.keys)
        try:
            matches = find(self._association, query)
        except Refused:
            self._refusals_in_a_row += 1
            if self._refusals_in_a_row > _MOST_REFUSALS_IN_A_ROW:
                raise
            return _Answer(frozenset(), refused=True)
        self._refusals_in_a_row = 0
        self._longest = max(self._longest, len(matches))
        return _Answer(frozenset(str(match.StudyInstanceUID) for match in matches))

    def all_in(self, window: _Window, answer: _Answer) -> set[str]:
        """The studies of a window, given the archive's answer for it."""
        found = set(answer.study_uids)
        if not self._may_be_cut(answer):
            return found
        halves = {half: self.ask(half) for half in window.halves()}
        is_one_day = window.start.date() == window.end.date()
        if is_one_day and all(part == answer for part in halves.values()):  # it cannot tell times apart
            self._unresolved.append((window.start.date(), answer))
            return found
        in_halves = {uid for half, part in halves.items() for uid in self.all_in(half, part)}
        if is_one_day and found - in_halves:  # some studies have no time
            self._unresolved.append((window.start.date(), answer))
        if not answer.refused and in_halves - found:
            self._has_cap = True
        return found | in_halves

    def incomplete_days(self) -> set[date]:
        """The days that could not be split far enough, where the archive has refused or is known to cap."""
        days = set()
        for day, answer in self._unresolved:
            if answer.refused or (self._has_cap and self._may_be_cut(answer)):
                days.add(day)
        return days

    def _may_be_cut(self, answer: _Answer) -> bool:
        return answer.refused or len(answer.study_uids) >= self._longest


def _series_in_study(association: Association, study_uid: str, modality: str) -> list[Series]:
    """Return a study's series of one modality, without our own overlays if the archive names their maker."""
    query = identifier_of(
        "SERIES", StudyInstanceUID=study_uid, SeriesInstanceUID="", Modality=modality, Manufacturer=""
    )
    matches = [match for match in find(association, query) if not is_own_result(match)]
    return [Series(study_uid, str(match.SeriesInstanceUID)) for match in matches]
