"""Put the console's routes, pages and error answers together as one web application."""

import mimetypes
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from opgnode.console import (
    acceptance,
    administration,
    agreement,
    charts,
    downloads,
    editing,
    findings,
    follow_ups,
    job_actions,
    login,
    patients,
    questions,
    sign_on,
    studies,
    units,
    uploads,
    vocabulary,
    worklist,
)
from opgnode.console.middleware import SecurityMiddleware, error_response
from opgnode.console.page_language import page_wording
from opgnode.errors import Conflict, ImageError, NotFound, OperatorError, OpgnodeError
from opgnode.storage.node import Node
from opgnode.version import __version__

_DESCRIPTION = """Every route but `login`, `sign-on` and `messages` needs the cookie, or a proxy's identity.
Every POST needs an `X-Requested-With` header, of any value. An error is `{"detail": "..."}`: 401 not logged in,
403 not allowed, 404 no such job, 409 overtaken by another reader or a reread, 413 too large, 422 invalid input.
A refusal also has the `code` of its reason. Words are English, unless `X-Page-Language` names another language."""
_STATIC_FOLDER = Path(__file__).with_name("static")
_MAX_VALIDATION_ERRORS_SHOWN = 5
_STATUSES = {NotFound: HTTPStatus.NOT_FOUND, Conflict: HTTPStatus.CONFLICT}


def console_app(node: Node, wake: Callable[[], None] = lambda: None) -> FastAPI:
    """Return the console of a node. Routes call `wake` to tell the workers that there is something to do."""
    app = api_app()
    app.state.node = node
    app.state.wake = wake
    mimetypes.add_type("text/javascript", ".js")  # Windows' registry may call it text/plain, which no browser runs
    app.mount("/", StaticFiles(directory=_STATIC_FOLDER, html=True))
    app.add_middleware(
        SecurityMiddleware, upload_limit_mb=node.settings.limits.file_mb, proxy=node.settings.console.proxy
    )
    return app


def api_app() -> FastAPI:
    """Return the routes without a node. The pages' types are generated from their OpenAPI document."""
    app = FastAPI(
        title="opgnode review console",
        version=__version__,
        description=_DESCRIPTION,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
        exception_handlers={
            OperatorError: _answer_refusal,
            ImageError: _answer_refusal,
            RequestValidationError: _answer_invalid_request,
        },
        generate_unique_id_function=lambda route: route.name,
    )
    for module in (
        login,
        worklist,
        studies,
        editing,
        downloads,
        job_actions,
        charts,
        questions,
        uploads,
        vocabulary,
        sign_on,
        administration,
        patients,
        agreement,
        findings,
        follow_ups,
        units,
        acceptance,
    ):
        app.include_router(module.router, prefix="/api")
    return app


async def _answer_refusal(request: Request, error: OpgnodeError) -> JSONResponse:
    """Answer with the error's reason, as a code and in the page's words."""
    statuses = (status for kind, status in _STATUSES.items() if isinstance(error, kind))
    content = {"detail": page_wording(request).reason(error.reason), "code": error.reason.code}
    return JSONResponse(content, next(statuses, HTTPStatus.UNPROCESSABLE_ENTITY))


async def _answer_invalid_request(_: Request, error: RequestValidationError) -> JSONResponse:
    """Name the invalid fields. FastAPI's own answer repeats the input, which may be a password."""
    causes = []
    for problem in error.errors()[:_MAX_VALIDATION_ERRORS_SHOWN]:
        field = ".".join(str(part) for part in problem["loc"])
        causes.append(f"{field}: {problem['msg'].removeprefix('Value error, ')}")
    # A field's name comes from the request, and may hold a lone surrogate, which UTF-8 cannot encode.
    detail = "; ".join(causes).encode(errors="replace").decode()
    return error_response(HTTPStatus.UNPROCESSABLE_ENTITY, detail)
