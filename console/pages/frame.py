"""What all pages of a signed-in person share."""

from typing import Annotated

from fastapi import Depends
from fastapi.responses import HTMLResponse

from ..access import Bay, Viewer
from ..templating import render

_FIRST_LOOK_SECONDS = 3


class Frame:
    def __init__(self, bay: Bay, person: Viewer) -> None:
        bay.watch.ready.wait(_FIRST_LOOK_SECONDS)
        self.bay = bay
        self.person = person

    def render(self, template: str, /, **values: object) -> HTMLResponse:
        return render(template, person=self.person, watch=self.bay.watch, **values)


Page = Annotated[Frame, Depends()]
