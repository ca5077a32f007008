"""When each schedule next needs a look, so that a pass costs what is due and not what is stored."""

import heapq


class Agenda:
    def __init__(self) -> None:
        self._when: dict[str, float] = {}
        self._heap: list[tuple[float, str]] = []

    def set(self, schedule_id: str, moment: float | None) -> None:
        if moment is None:
            self._when.pop(schedule_id, None)
        elif self._when.get(schedule_id) != moment:
            self._when[schedule_id] = moment
            heapq.heappush(self._heap, (moment, schedule_id))
        if len(self._heap) > 2 * len(self._when) + 64:  # edits leave stale pairs behind
            self._heap = sorted((when, each) for each, when in self._when.items())

    def earliest(self) -> float | None:
        while self._heap and self._when.get(self._heap[0][1]) != self._heap[0][0]:
            heapq.heappop(self._heap)
        return self._heap[0][0] if self._heap else None

    def count_at(self, moment: float) -> int:
        """How many are due at the earliest moment. They are all at the top of the heap."""
        count, places = 0, [0]
        while places:
            place = places.pop()
            if place < len(self._heap) and self._heap[place][0] == moment:
                count += 1
                places += 2 * place + 1, 2 * place + 2
        return count

    def take_due(self, now: float) -> dict[str, float]:
        due = {}
        while (moment := self.earliest()) is not None and moment <= now:
            schedule_id = heapq.heappop(self._heap)[1]
            due[schedule_id] = self._when.pop(schedule_id)
        return due
