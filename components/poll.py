"""The one way to try something again until a deadline."""

import asyncio
from typing import Self


def now() -> float:
    """Returns the time on the event loop's clock, which all deadlines use."""
    return asyncio.get_running_loop().time()


class Poll:
    """Paces the tries of an `async for`, which ends when a try finishes after `seconds` have passed.

    The first try begins at once, so there always is one. No try is cut short.

        async for _ in Poll(60):
            if await is_ready():
                return
        raise Failure("It is not ready after 60 s.")

    :param pause: The seconds between two tries. A try may change it.
    """

    def __init__(self, seconds: float, pause: float = 1) -> None:
        self.pause = pause
        self._seconds = seconds
        self._start = now()
        self._has_tried = False

    @property
    def elapsed(self) -> float:
        return now() - self._start

    def restart(self) -> None:
        """Allows the full time again, as after a try that made progress."""
        self._start = now()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> None:
        if self._has_tried:
            if self.elapsed >= self._seconds:
                raise StopAsyncIteration
            await asyncio.sleep(self.pause)
        self._has_tried = True
