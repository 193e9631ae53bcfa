import copy
import enum
import inspect
import operator
import traceback
from typing import SupportsIndex


class errc(enum.IntEnum):
    """Why a call or a job failed."""

    invalid_argument = 1
    no_device = 2
    build_failed = 3
    out_of_memory = 4
    device_failed = 5
    data_lost = 6
    cancelled = 7
    would_deadlock = 8


class Error(RuntimeError):
    """The library's exception. Its text gives the cause and the remedy."""

    __module__ = "clsched"

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = errc(code)

    def __reduce__(self) -> tuple[type["Error"], tuple[errc, str]]:
        return Error, (self.code, str(self))


def from_library(code: int, message: str) -> Error:
    """With its advice spelt as Python has it."""
    for theirs, ours in (
        (" in(x)", " in_(x)"),
        ("local_memory<T>(count)", "local_memory(count, dtype)"),
        ("a std::array or tuple", "a tuple"),
        ("Options::contexts", "the Scheduler's contexts"),
        ("JobOptions::after", "the events in after"),
        ("nullptr", "None"),
    ):
        message = message if code == errc.build_failed else message.replace(theirs, ours)
    return Error(code, message)


def mistake(message: str) -> Error:
    return Error(errc.invalid_argument, message)


def to_count(value: SupportsIndex, least: int, what: str, most: int = 2**64 - 1) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} must be an integer, but is {value!r}") from None
    if not least <= number <= most:
        bound = f"at least {least}" if number < least else f"at most {most}"
        raise mistake(f"{what} must be {bound}, but is {number}")
    return number


def check_function(function: object, what: str) -> None:
    if not callable(function):
        raise TypeError(f"{what} must be a function, not {function!r}")
    if inspect.iscoroutinefunction(function):
        raise TypeError(f"{what} cannot be async, since it runs on a thread with no event loop")


def without_frames(error: BaseException) -> BaseException:
    """Keeps an exception's traceback, but not the arrays that its frames refer to.

    A failure that nobody waits for is kept, and must not keep its job's data.
    """
    seen: set[int] = set()
    pending: list[BaseException | None] = [error]
    while pending:
        if (own := pending.pop()) is not None and id(own) not in seen:
            seen.add(id(own))
            traceback.clear_frames(own.__traceback__)
            pending += [own.__cause__, own.__context__]
    return error


def copy_of(error: BaseException) -> BaseException:
    """What a wait raises for an exception from the application's code.

    Raising the job's own would add the waiting frame, and so the job, to its traceback: a cycle
    through the library, which the collector cannot see.
    """
    try:
        twin = copy.copy(error)
    except Exception:
        return error
    twin.args = error.args
    twin.__cause__ = error.__cause__
    return twin.with_traceback(error.__traceback__)
