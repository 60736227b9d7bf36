"""Reading users' YAML."""

from typing import Any

import yaml

from factory.errors import InputError

MAX_VALUES = 100_000  # with every alias written out


class _TextLoader(yaml.BaseLoader):
    """Keeps every scalar as text for a schema to convert: a class may be named `no`, a folder `007`."""

    def construct_document(self, node: yaml.Node) -> Any:
        pending, values = [node], 0
        while pending:
            if (values := values + 1) > MAX_VALUES:
                raise yaml.YAMLError(f"with its aliases written out it has over {MAX_VALUES:,} values")
            if isinstance(inner := pending.pop(), yaml.MappingNode):
                pending += [value for _, value in inner.value]
            elif isinstance(inner, yaml.SequenceNode):
                pending += inner.value
            if len(pending) > MAX_VALUES:
                values = MAX_VALUES
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for name, _ in node.value:
            if isinstance(name, yaml.ScalarNode) and name.value in seen:
                problem = f"`{name.value}` appears twice; merge the two"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=name.start_mark)
            seen.add(name.value if isinstance(name, yaml.ScalarNode) else None)
        mapping = super().construct_mapping(node, deep)
        return mapping.pop("<<") | mapping if isinstance(mapping.get("<<"), dict) else mapping


def parse_yaml(text: bytes | str, origin: object) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except yaml.reader.ReaderError:
        raise InputError(f"{origin} is not UTF-8 text; save it as UTF-8") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{origin} is not valid YAML: {error}") from None
