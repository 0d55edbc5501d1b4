"""The `doctor` command."""

import os

from tidings.cli.environment import dev_environment
from tidings.cli.output import Json, count, one_line, print_json, say
from tidings.model.environment import is_set
from tidings.model.errors import TidingsError


def doctor(as_json: Json = False) -> None:
    """Check the servers, the schema and the variables, and say how to fix each fault."""
    import asyncio
    from dataclasses import asdict

    from tidings.doctor.examination import examine
    from tidings.doctor.findings import Status
    from tidings.telemetry import logs

    logs.configure(level="error")
    dev = {} if is_set("TIDINGS_DATABASE_URL") else dev_environment()
    if dev:
        say("Checking the `tidings dev` here, but not the variables of its config.", err=True)
    findings = asyncio.run(examine(dev or os.environ, variables=not dev))
    statuses = [verdict.status for _, verdict in findings]
    faults, warnings = statuses.count(Status.FAULT), statuses.count(Status.WARNING)
    if as_json:
        checks = [{"name": name} | asdict(verdict) for name, verdict in findings]
        print_json({"faults": faults, "warnings": warnings, "checks": checks})
    else:
        width = max(len(name) for name, _ in findings)
        for name, verdict in findings:
            say(f"{verdict.status:7}  {name:{width}}  {one_line(verdict.detail)}")
            if verdict.fix:
                say(f"{'':7}  {'':{width}}  Fix: {verdict.fix}")
    if faults:
        raise TidingsError(f"Found {count(faults, 'fault')} and {count(warnings, 'warning')}.")
    if not as_json:
        say(f"Found no fault, and {count(warnings, 'warning')}.")
