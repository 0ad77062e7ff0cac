"""Equal requests share one parser, and so its grammars and their masks."""

import weakref
from collections import OrderedDict
from collections.abc import Hashable

from chat_formats.parser import ChatParser

MOST_KEPT = 256
_MOST_NEW = 8


class SharedParsers:
    """Many lists of tools come only once, and keeping their parsers would slow every request.

    So a parser outlasts the next few only if it is asked for again, is still in use, or has a grammar,
    which is costly to make again. Threads that race may each make a parser of their own.
    """

    def __init__(self) -> None:
        self._new = OrderedDict[Hashable, ChatParser]()
        self._kept = OrderedDict[Hashable, ChatParser]()

    def get(self, request: Hashable) -> ChatParser | None:
        if parser := self._kept.get(request) or self._new.get(request):
            self._keep(request, parser)
        return parser

    def add(self, request: Hashable, parser: ChatParser) -> ChatParser:
        parser = self._new.setdefault(request, parser)
        if len(self._new) > _MOST_NEW:
            self._retire_oldest()
        return parser

    def _retire_oldest(self) -> None:
        request, parser = self._new.popitem(last=False)
        if parser._grammars:
            self._keep(request, parser)
            return
        weak = weakref.ref(parser)
        del parser  # It is now gone, unless something else refers to it.
        if in_use := weak():
            self._keep(request, in_use)

    def _keep(self, request: Hashable, parser: ChatParser) -> None:
        self._kept[request] = parser
        try:
            self._kept.move_to_end(request)
        except KeyError:  # Another thread has just dropped it.
            return
        if len(self._kept) > MOST_KEPT:
            self._kept.popitem(last=False)
