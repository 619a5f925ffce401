"""The kernel's half of the widget, with no browser."""

import json
from concurrent.futures import Future

from explorer.widget.panels.history import history_state
from explorer.widget.protocol import HANDLERS, RECORDERS, encode
from explorer.widget.viewer import Viewer


class Page:
    """Makes the requests that a page would, and sees only what JSON carries."""

    def __init__(self, session):
        self.events = []
        self.viewer = Viewer(session.ir, lambda event, data: self.events.append((event, data)))

    def send(self, method, **params):
        return HANDLERS[method](self.viewer, **params)

    def ask(self, method, **params):
        answer = self.send(method, **params)
        return json.loads(encode(answer.result(60) if isinstance(answer, Future) else answer))

    @property
    def history(self):
        return json.loads(encode(history_state(self.viewer)))

    @property
    def graph(self):
        return self.viewer.number(self.viewer.session.graph)

    def recorded(self, method):
        """What an exported page would have for a method: its parameters and answers."""
        found = (each for record in RECORDERS for each in record(self.viewer, False))
        return [(each.params, json.loads(encode(each.answer))) for each in found if each.method == method]

    def close(self):
        self.viewer.close()
