"""The page of a HIT, and the server of its photos."""

from typing import Any

from partloop.crowd.gallery import Gallery
from partloop.crowd.protocols import CrowdStore
from partloop.crowd.settings import CrowdSettings
from partloop.web.page import render_page
from partloop.web.server import Server, create_app, current_host
from partloop.web.workers import photo_routes


class HitPages:
    def __init__(self, settings: CrowdSettings, store: CrowdStore) -> None:
        self._settings = settings
        self._store = store
        self._server: Server | None = None

    def serve(self, gallery: Gallery) -> str:
        app = create_app(self._settings.public_url)
        app.register_blueprint(photo_routes(gallery))
        if host := current_host.get():
            host.mount(app)
            url = host.listen()
            host.announce("people")
            return f"{url}/photo/"
        self._server = Server.of_project(app, self._settings, self._store)
        return f"{self._server.url}/photo/"

    def render(self, data: dict[str, Any]) -> str:
        return render_page("mturk", data)

    def close(self) -> None:
        if self._server:
            self._server.close()
            self._server = None
