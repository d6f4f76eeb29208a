"""The user's side of a run: what is shown, the question, and signals."""

import os
import select
import signal
from contextlib import suppress
from types import FrameType

from .errors import Interrupted
from .redact import Redactor


class Terminal:
    """A signal is only noted. The run stops where it next asks, so nothing can cut the clean-up short."""

    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self.signal: signal.Signals | None = None
        self.cleaning_up = False

    def catch_signals(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, self._note)

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self.signal or self.cleaning_up:
            self.say("Still cleaning up. Please wait: stopping now would leave things on your account.")
        self.signal = self.signal or signal.Signals(number)

    @property
    def should_stop(self) -> bool:
        return self.signal is not None and not self.cleaning_up

    def stop_if_asked(self) -> None:
        if self.signal and self.should_stop:
            raise Interrupted(f"stopped by {self.signal.name}")

    def say(self, text: str, *, descriptor: int = 1) -> None:
        self.say_verbatim(self._redactor.for_screen(text), descriptor=descriptor)

    def say_verbatim(self, text: str, *, descriptor: int = 1) -> None:
        """For our own paths and commands, which must stay whole even if a part of one looks like a secret."""
        data = f"{text}\n".encode(errors="replace")
        with suppress(OSError):  # the terminal may have closed, or Ctrl-C may have ended the `tee` that read this
            while data:
                data = data[os.write(descriptor, data) :]

    def ask(self, question: str) -> str:
        """One line, or nothing if there is no input."""
        self.say(question)
        typed = b""
        with suppress(OSError):
            while b"\n" not in typed:
                self.stop_if_asked()
                if select.select([0], [], [], 0.2)[0]:
                    if not (more := os.read(0, 1024)):
                        break
                    typed += more
        return typed.decode(errors="replace").partition("\n")[0].strip()
