"""What a check says, and running one so that it can neither hang nor stop the others."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass
from enum import StrEnum

from tidings.model.errors import TidingsError

PATIENCE = 20.0


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"
    FAULT = "fault"
    SKIPPED = "skipped"


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status
    detail: str
    fix: str | None = None


Check = AsyncIterator[Verdict]
# Each verdict, after the name of what it is about.
Findings = list[tuple[str, Verdict]]


def ok(detail: str) -> Verdict:
    return Verdict(Status.OK, detail)


def warning(detail: object, fix: str) -> Verdict:
    return Verdict(Status.WARNING, str(detail), fix)


def fault(detail: object, fix: str) -> Verdict:
    return Verdict(Status.FAULT, str(detail), fix)


def skipped(needs: str) -> Verdict:
    return Verdict(Status.SKIPPED, f"This needs {needs}.")


def any_fault(findings: Findings) -> bool:
    return any(verdict.status is Status.FAULT for _, verdict in findings)


async def run(name: str, check: Check, fix: str) -> Findings:
    """`fix` is for when the check itself raises, or runs out of time."""
    verdicts = []
    try:
        async with asyncio.timeout(PATIENCE):
            async for verdict in check:
                verdicts.append(verdict)
    except TimeoutError:
        verdicts.append(fault(f"No answer came in {PATIENCE:g} seconds.", fix))
    except TidingsError as error:
        verdicts.append(fault(error, fix))
    except Exception as error:
        # Only its type: a library's words may quote a URL, password and all.
        verdicts.append(fault(f"The check failed with {type(error).__name__}.", fix))
    return [(name, each) for each in verdicts]
