"""The lines of a text, kept as one array of bytes so that millions can be measured at once."""

from collections.abc import Iterator

import numpy as np


class Lines:
    """The last line is empty if the text ends as it should, with a line end."""

    def __init__(self, text: str) -> None:
        self._bytes = text.encode() + b"\n"
        self._codes = np.frombuffer(self._bytes, np.uint8)
        self._ends = np.flatnonzero(self._codes == ord("\n"))
        self._starts = np.append(0, self._ends[:-1] + 1)

    def __len__(self) -> int:
        return len(self._ends)

    def __getitem__(self, at: int) -> str:
        return self._bytes[self._starts[at] : self._ends[at]].decode()

    def __iter__(self) -> Iterator[str]:
        return map(self.__getitem__, range(len(self)))

    def start_with_number(self) -> np.ndarray:
        """For each line, whether it starts with a digit, or with a sign or space and a digit."""
        first, second = (self._codes.take(self._starts + n, mode="clip") for n in (0, 1))
        digits, signs = list(b"0123456789"), list(b"+-. ")
        return np.isin(first, digits) | (np.isin(first, signs) & np.isin(second, digits))

    def widths(self, separator: str) -> np.ndarray:
        """The cells in each line, quotation marks aside. A space stands for any blank run."""
        if separator != " ":
            return self._counts(self._codes == ord(separator)) + 1
        blank = self._codes <= ord(" ")
        return self._counts(blank[1:] & ~blank[:-1])

    def joined(self, chosen: np.ndarray) -> bytes:
        """Some lines, in rising order, as UTF-8."""
        starts = self._starts[chosen[np.diff(chosen, prepend=-2) > 1]].tolist()
        ends = self._ends[chosen[np.diff(chosen, append=len(self) + 1) > 1]].tolist()
        return b"\n".join(map(self._bytes.__getitem__, map(slice, starts, ends)))

    def _counts(self, marks: np.ndarray) -> np.ndarray:
        return np.diff(np.searchsorted(np.flatnonzero(marks), self._ends), prepend=0)
