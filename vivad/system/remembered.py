"""`lru_cache` for coroutines."""

from collections.abc import Awaitable, Callable
from functools import wraps
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


def remembered(most: int) -> Callable[[Callable[P, Awaitable[T]]], Callable[P, Awaitable[T]]]:
    """For a question whose answer never changes, such as one about commits by id."""

    def decorate(ask: Callable[P, Awaitable[T]]) -> Callable[P, Awaitable[T]]:
        answers: dict[object, T] = {}

        @wraps(ask)
        async def answer(*args: P.args, **options: P.kwargs) -> T:
            key = args, tuple(options.items())
            answers[key] = found = answers.pop(key) if key in answers else await ask(*args, **options)
            if len(answers) > most:
                del answers[next(iter(answers))]
            return found

        return answer

    return decorate
