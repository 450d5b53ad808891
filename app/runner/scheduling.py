"""Keep the pool busy, while holding only a few chunks in memory."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from deciban.runner.ledger import Ledger
from deciban.runner.pools import Answer, Pool
from deciban.runner.process import Limits
from deciban.runner.steps import Chunk, Step, split
from deciban.runner.verification import Verifiable

TICK_SECONDS = 1


class Listener:
    """Is told how the work goes."""

    def started(self, ledger: Ledger, size: int) -> None:
        """``size`` is the sum of all that `advanced` will report."""

    def advanced(self, ledger: Ledger, size: int) -> None:
        pass

    def finished(self, ledger: Ledger) -> None:
        pass

    def waiting(self) -> None:
        pass


@dataclass
class _Dataset:
    ledger: Ledger
    n_chunks: int


@dataclass
class _Progress:
    """Of one chunk, or of a verification, which has no `dataset`."""

    dataset: _Dataset | None
    blocked: list[Step]
    n_unfinished: int
    fitted: set[str] = field(default_factory=set)


class Scheduler:
    def __init__(self, pool: Pool, limits: Limits, listener: Listener, n_datasets: int = 1) -> None:
        self._pool, self._limits, self._listener = pool, limits, listener
        self._n_datasets = n_datasets
        self._ready: deque[tuple[_Progress, Step]] = deque()
        self._answers: SimpleQueue[tuple[_Progress, Step, Callable[[], Answer]]] = SimpleQueue()
        self._n_running = 0

    def run(self, ledgers: Iterable[Ledger]) -> None:
        """Ledgers are taken one at a time, as the pool comes to need more work."""
        chunks = self._chunks(ledgers)
        while True:
            while self._n_running < self._pool.capacity:
                if self._ready:
                    self._advance(*self._ready.popleft(), None)
                elif self._answers.empty() and (progress := next(chunks, None)):
                    self._release(progress)
                else:
                    break
            if not self._n_running:
                return
            progress, step, answer = self._next_answer()
            self._n_running -= 1
            self._advance(progress, step, answer())

    def _next_answer(self) -> tuple[_Progress, Step, Callable[[], Answer]]:
        while True:
            with suppress(Empty):
                return self._answers.get(timeout=TICK_SECONDS)
            self._pool.check_workers()
            self._listener.waiting()

    def _chunks(self, ledgers: Iterable[Ledger]) -> Iterator[_Progress | None]:
        """Yields None while the next chunk has to wait for a verification."""
        for ledger in ledgers:
            if isinstance(ledger, Verifiable):
                yield from self._verify_ledger(ledger)
            units = ledger.pending()
            parts = split(ledger, units, -(-self._pool.n_workers // self._n_datasets))
            n_steps = len(ledger.candidates) + sum(1 for _ in ledger.pairs())
            self._listener.started(ledger, n_steps * len(units))
            if not parts:
                self._finish(ledger)
            dataset = _Dataset(ledger, len(parts))
            for part in parts:
                yield _Progress(dataset, list(Chunk(ledger, part).steps()), n_steps)

    def _verify_ledger(self, ledger: Verifiable) -> Iterator[_Progress | None]:
        verification = ledger.start_verification()
        steps = [Step(set(), work, 0) for work in verification.split_work(self._pool.n_workers)]
        progress = _Progress(None, steps, len(steps))
        yield progress
        while progress.n_unfinished:
            yield None
        ledger.apply_verification(verification)

    def _release(self, progress: _Progress) -> None:
        steps, progress.blocked = progress.blocked, []
        for step in steps:
            if step.needs <= progress.fitted:
                self._ready.append((progress, step))
            else:
                progress.blocked.append(step)

    def _advance(self, progress: _Progress, step: Step, answer: "Answer | None") -> None:
        try:
            job = next(step.work) if answer is None else step.work.send(answer)
        except StopIteration:
            self._complete(progress, step)
        else:
            self._n_running += 1
            self._pool.submit(
                job, self._limits, lambda get: self._answers.put((progress, step, get))
            )

    def _complete(self, progress: _Progress, step: Step) -> None:
        progress.n_unfinished -= 1
        if (dataset := progress.dataset) is None:
            return
        self._listener.advanced(dataset.ledger, step.size)
        if step.gives:
            progress.fitted.add(step.gives)
            self._release(progress)
        dataset.n_chunks -= not progress.n_unfinished
        if not dataset.n_chunks:
            self._finish(dataset.ledger)

    def _finish(self, ledger: Ledger) -> None:
        ledger.finish()
        self._listener.finished(ledger)
