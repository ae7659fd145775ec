"""YAML as people type it, within limits."""

import re
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.composer import Composer
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.events import AliasEvent
from ruamel.yaml.nodes import Node, ScalarNode
from ruamel.yaml.reader import ReaderError

from catflow.core.errors import InputError, naming, one_line

MAX_DEPTH = 50
MAX_SIZE = 5_000_000  # characters, with every alias written out
TOO_DEEP = f"it is nested over {MAX_DEPTH} levels deep, which is the limit"
_TEXT = "tag:yaml.org,2002:str"
# As a number it would lose a zero that Miller indices or an id need: 010, 01.5, 1.10.
_HAS_SPARE_ZERO = re.compile(r"0\d+(\.\d+)?|\d+\.\d+0")


def parse_yaml(text: bytes | str, source: str) -> Any:
    """Plain values. `010` and `1.10` are text, and so is `*CO` unless there is such an anchor."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = _Composer
    with naming(source):
        try:
            return yaml.load(text)
        except InputError:
            raise
        except (YAMLError, ValueError, TypeError, KeyError) as error:
            raise InputError(f"not valid YAML: {_cause(error)}") from None


class _Composer(Composer):
    """Measures each node as it is finished, before anything is built from it."""

    def __init__(self, loader: Any = None) -> None:
        super().__init__(loader)
        self._level = 0
        self._measures: dict[Node, tuple[int, int]] = {}  # size and depth

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._level += 1
        if self._level > MAX_DEPTH:
            raise InputError(TOO_DEEP)
        event = self.parser.peek_event()
        if not isinstance(event, AliasEvent):
            node = self._measured(super().compose_node(parent, index))
        elif event.anchor not in self.anchors:
            self.parser.get_event()
            node = self._measured(ScalarNode(_TEXT, f"*{event.anchor}", event.start_mark))
        elif (node := super().compose_node(parent, index)) not in self._measures:
            raise InputError(f"the alias *{event.anchor} lies within its own anchor")
        self._level -= 1
        return node

    def _measured(self, node: Any) -> Any:
        if isinstance(node, ScalarNode):
            size, depth = len(node.value) + 2, 1
            if _HAS_SPARE_ZERO.fullmatch(node.value):
                node.tag = _TEXT
        else:
            items = (item if isinstance(item, tuple) else [item] for item in node.value)
            parts = [self._measures[part] for item in items for part in item]
            size, depth = 2 + sum(s for s, _ in parts), 1 + max((d for _, d in parts), default=0)
        if depth > MAX_DEPTH:
            raise InputError(TOO_DEEP)
        if size > MAX_SIZE:
            raise InputError(f"with its aliases written out, it has over {MAX_SIZE:,} characters")
        self._measures[node] = size, depth
        return node


def _cause(error: Exception) -> str:
    """Without the library's quotation of the file, in which there may be a password."""
    if isinstance(error, ReaderError):
        return "it is not UTF-8 text; save it as UTF-8"
    if not isinstance(error, MarkedYAMLError):
        return one_line(error)
    problem = str(error.problem).partition(" with value ")[0]
    if "'\\t'" in problem:
        problem = "indent with spaces, not tabs"
    elif "duplicate" not in problem:
        problem += "; if a value has one of *:,#[]{}&!%@, put it in quotes"
    return f"line {error.problem_mark.line + 1}: {problem}" if error.problem_mark else problem
