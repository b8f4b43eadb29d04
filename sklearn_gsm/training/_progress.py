"""One progress bar for a whole fit."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from skorch.callbacks import Callback
from tqdm.auto import tqdm

_FORMAT = "{percentage:3.0f}%|{bar}| {elapsed}, about {remaining} left: {desc}"


class Progress:
    """A bar from 0 to 1, of which each step takes a share. Steps nest."""

    def __init__(self, is_shown: bool) -> None:
        # Even a disabled bar would start a thread and make a process-wide lock.
        self.bar = None
        if is_shown:  # Steps end early, so only the mean speed says much about the time left.
            self.bar = tqdm(desc="fitting", total=1, bar_format=_FORMAT, smoothing=0, miniters=0)
        self.position, self.end = 0.0, 1.0

    @contextmanager
    def step(self, name: str | None, share: float) -> Iterator[None]:
        """Work that takes this share of what is left of the enclosing step."""
        outer_end, self.end = self.end, self.position + share * (self.end - self.position)
        if self.bar is not None and name is not None:
            self.bar.set_description_str(name, refresh=False)
        try:
            yield
        finally:
            self.advance(1)
            self.end = outer_end

    def advance(self, share: float) -> None:
        """Move on by this share of what is left of the present step."""
        self.position = min(self.position + share * (self.end - self.position), self.end)
        if self.bar is not None:
            self.bar.update(min(self.position, 1) - self.bar.n)

    def finish(self) -> None:
        """Show that the fit is done."""
        with self.step("done", 1):
            pass

    def close(self) -> None:
        if self.bar is not None:
            self.bar.close()


class AdvanceByEpoch(Callback):
    """Lets the epochs that are left share the rest of the present step."""

    def __init__(self, progress: Progress) -> None:
        self.progress = progress

    def on_epoch_end(self, net: Any, **arguments: Any) -> None:
        self.progress.advance(1 / (net.max_epochs - len(net.history) + 1))
