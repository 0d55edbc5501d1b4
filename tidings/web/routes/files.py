"""Files that are uploaded once, and attached by id."""

from typing import Annotated

from fastapi import Request

from tidings.ingest import uploads
from tidings.ingest.uploads import FileIn, NewFile
from tidings.model.errors import TooLarge
from tidings.model.releases import Release
from tidings.providers.aws.s3 import S3Trouble
from tidings.telemetry.logs import log
from tidings.web.asgi import headers_of
from tidings.web.bodies import read_body
from tidings.web.problems import Refusal, problems
from tidings.web.routing import EMIT, Live, PathId, api_router, json_body

_BYTES = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


router = api_router("files")


@router.post("/files", dependencies=[EMIT], status_code=201, responses=problems(409, 413))
async def create_file(given: Annotated[FileIn, json_body(FileIn)], runtime: Live) -> NewFile:
    """Send the bytes as `upload` says, within 15 minutes. Then attach it as `{"file": ID}`."""
    await runtime.gate.require("An upload", Release.THIRD)
    try:
        return await uploads.offer(runtime, given)
    except S3Trouble as error:
        log.warning("could not sign an upload", cause=str(error))
        detail = "An upload cannot be signed now; the server's log has the cause."
        raise Refusal(503, detail, {"Retry-After": "5"}) from None


@router.put(
    "/uploads/{token}",
    status_code=204,
    responses=problems(404, 415),
    openapi_extra={"requestBody": {"content": _BYTES}},
)
async def upload_file(token: PathId, request: Request, runtime: Live) -> None:
    """Where an `upload` leads without S3. Its URL is its only proof."""
    file = await uploads.awaited(runtime, token)
    async with request.app.state.upload_room.taken(file.size):
        try:
            content = await read_body(request.receive, headers_of(request.scope), file.size)
        except TooLarge:
            raise uploads.wrong_size(file) from None
        await uploads.take(runtime, file, content)
