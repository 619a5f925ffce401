"""The kernel's half of the widget, with no browser."""

import json
from concurrent.futures import Future

from explorer.widget.panels.history import history_state
from explorer.widget.protocol import RECORDERS, answer, encode
from explorer.widget.viewer import Viewer


def carried(message):
    return json.loads(encode(message))


class Page:
    """Makes the requests that a page would, and sees only what JSON carries."""

    def __init__(self, session):
        self.events = []
        self.viewer = Viewer(session.ir, lambda event: self.events.append(tuple(carried(event))))

    def send(self, method, **params):
        return answer(self.viewer, method, params)

    def ask(self, method, **params):
        found = self.send(method, **params)
        return carried(found.result(60) if isinstance(found, Future) else found)

    @property
    def history(self):
        return carried(history_state(self.viewer, revision=0))

    @property
    def graph(self):
        return self.viewer.number(self.viewer.session.graph)

    def recorded(self, name):
        """What an exported page would have of a request or a table: keys and answers."""
        found = (each for record in RECORDERS for each in record(self.viewer, False))
        return [carried((each.key, each.answer)) for each in found if each.name == name]

    def close(self):
        self.viewer.close()
