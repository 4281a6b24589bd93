"""The YAML file that describes a fleet."""

import re
from pathlib import Path
from typing import Any

import yaml

from meltemi.problems import Invalid
from meltemi.web import Document

Fleet = dict[str, Document]
"""By id, each asset's settings and its `models`."""

_IMPLICIT_TYPES = {
    "null": r"null|~|",
    "bool": r"true|false|True|False",
    "int": r"[-+]?(0|[1-9]\d*)",
    "float": r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d+)?",
    "merge": r"<<",
}


class _Loader(yaml.SafeLoader):
    """Only JSON's types are implicit. YAML 1.1 would read the gate 12:00 as 720, and the country NO as false."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        None: [(f"tag:yaml.org,2002:{name}", re.compile(f"({text})$")) for name, text in _IMPLICIT_TYPES.items()]
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        """Keys are text, as they are written, and none may come twice."""
        mapping, seen = super().compose_mapping_node(anchor), set()
        for key, _ in mapping.value:
            if not isinstance(key, yaml.ScalarNode) or key.value in seen:
                raise yaml.MarkedYAMLError(
                    problem="this key is given twice, or is no name", problem_mark=key.start_mark
                )
            seen.add(key.value)
            if key.value != "<<":
                key.tag = self.DEFAULT_SCALAR_TAG
        return mapping


def read_fleet(path: Path) -> Fleet:
    """With the file's `defaults` in each entry."""
    try:
        with path.open("rb") as file:
            document = yaml.load(file, _Loader)
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise Invalid(f"{path} cannot be read as YAML: {error}") from None
    if not isinstance(document, dict) or "assets" not in document or document.keys() - {"assets", "defaults"}:
        raise Invalid(f"{path} must hold `assets`, with the settings of each by its id, and may hold `defaults`")
    defaults = mapping_in(document["defaults"], "defaults") if "defaults" in document else {}
    entries = _by_id(document["assets"]) if isinstance(document["assets"], list) else document["assets"]
    return {name: defaults | mapping_in(entry, name) for name, entry in mapping_in(entries, "assets").items()}


def _by_id(entries: list[object]) -> Fleet:
    """A list, as `GET /assets` gives it."""
    fleet: Fleet = {}
    for number, entry in enumerate(entries, 1):
        settings = dict(mapping_in(entry, f"asset {number}"))
        name = settings.pop("id", None)
        if name is None or str(name) in fleet:
            raise Invalid.field(f"asset {number}", f"needs an id of its own, and has {name or 'none'}")
        fleet[str(name)] = settings
    return fleet


def mapping_in(value: object, field: str) -> Document:
    if value is not None and not isinstance(value, dict):
        raise Invalid.field(field, "must be a mapping, with `name: value` on each line")
    return value or {}
