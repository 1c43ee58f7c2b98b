"""Signing in and out, and the one stylesheet that is not a file of ours."""

from fastapi import APIRouter, HTTPException, Request, Response

from ...replay.lab.report import chart_styles
from ...streams.brakes.people import NotAllowed
from ..access import Bay
from ..assets import STATIC
from ..bodies import Order
from ..gate import cookie_name
from ..templating import render

router = APIRouter()

_YEAR = 365 * 86_400


class Credentials(Order):
    token: str


@router.get("/signin")
def sign_in_page() -> Response:
    return render("signin.html")


@router.post("/session")
def sign_in(given: Credentials, request: Request, bay: Bay) -> Response:
    try:
        person = bay.desk.people.authenticate(given.token)
    except NotAllowed as error:
        raise HTTPException(401, str(error)) from None
    person.require("view")
    response = Response(status_code=204)
    response.set_cookie(
        cookie_name(request),
        given.token.strip(),
        max_age=_YEAR,
        httponly=True,
        # The browser's own word on the scheme, which holds behind any proxy.
        secure=request.headers.get("origin", "").startswith("https:"),
        # Under `strict`, a link followed from Slack would arrive without it.
        samesite="lax",
    )
    return response


@router.delete("/session")
def sign_out(request: Request) -> Response:
    response = Response(status_code=204)
    response.delete_cookie(cookie_name(request))
    return response


@router.get(f"{STATIC}/charts.css")
def chart_stylesheet() -> Response:
    return Response(chart_styles(), media_type="text/css")
