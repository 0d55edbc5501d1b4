"""Exporting and erasing a recipient."""

from fastapi.responses import StreamingResponse

from tidings.tracking import erasure, export
from tidings.tracking.export import RecipientExport
from tidings.web.problems import problems
from tidings.web.routing import ADMIN, READ, Live, PathId, api_router

router = api_router("recipients")


@router.get(
    "/recipients/{id}/export",
    dependencies=[READ],
    response_model=RecipientExport,
    responses=problems(404),
)
async def export_recipient(id: PathId, runtime: Live) -> StreamingResponse:
    """All that is kept about them, but for secrets and sensitive content."""
    return StreamingResponse(await export.export(runtime, id), media_type="application/json")


@router.delete("/recipients/{id}", dependencies=[ADMIN], status_code=204)
async def delete_recipient(id: PathId, runtime: Live) -> None:
    """Cancels what is pending and erases them. Safe to repeat; their opt-outs survive as hashes."""
    await erasure.erase(runtime, id)
