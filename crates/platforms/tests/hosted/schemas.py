"""Checks recorded exchanges against a platform's published schema: schemas.py PLATFORM FOLDER EXCHANGES."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import graphql
from botocore.model import ServiceModel
from botocore.validate import ParamValidator
from jsonschema import Draft4Validator

Json = dict[str, Any]
# An operation's name, and its faults; None if the schema does not have it.
Result = tuple[str, list[object] | None]
FOLDER = Path(sys.argv[2])


def load(name: str) -> Json:
    return json.loads((FOLDER / name).read_text())


def faults(root: Json, schema: Json | None, value: object) -> list[object]:
    shared = {key: root[key] for key in ("definitions", "components") if key in root}
    return list(Draft4Validator({**(schema or {}), **shared}).iter_errors(value))


def route(exchange: Json, method: str, template: str) -> str | None:
    shape = re.sub(r"\{[^}]*\}", "*", template)
    is_match = method.upper() == exchange["method"] and re.fullmatch(shape.replace("*", "[^/]+"), exchange["path"])
    return f"{exchange['method']} {shape}" if is_match else None


def heroku() -> Callable[[Json], Result]:
    root = load("heroku.hyper-schema.json")
    links = [link for resource in root["definitions"].values() for link in resource.get("links", [])]

    def check(exchange: Json) -> Result:
        for link in links:
            if name := route(exchange, link["method"], link["href"]):
                sent = faults(root, link.get("schema"), exchange["body"])
                return name, sent + faults(root, link.get("targetSchema"), exchange["reply"])
        return exchange["path"], None

    return check


def fly() -> Callable[[Json], Result]:
    root = load("fly-machines.openapi.json")

    def check(exchange: Json) -> Result:
        for template, operations in root["paths"].items():
            for method, operation in operations.items():
                if name := route(exchange, method, template):
                    reply = operation["responses"]["200"].get("content", {}).get("application/json", {})
                    lacks_body = exchange["body"] is None and operation.get("requestBody", {}).get("required")
                    return name, faults(root, reply.get("schema"), exchange["reply"]) + ["no body"] * bool(lacks_body)
        return exchange["path"], None

    return check


def ecs() -> Callable[[Json], Result]:
    model = ServiceModel(load("ecs.botocore.json"))

    def check(exchange: Json) -> Result:
        name = exchange["target"].removeprefix(model.metadata["targetPrefix"] + ".")
        if name not in model.operation_names:
            return name, None
        operation = model.operation_model(name)
        pairs = [(exchange["body"], operation.input_shape), (exchange["reply"], operation.output_shape)]
        reports = [ParamValidator().validate(value, shape) for value, shape in pairs]
        return name, [report.generate_report() for report in reports if report.has_errors()]

    return check


def railway() -> Callable[[Json], Result]:
    schema = graphql.build_schema((FOLDER / "railway.graphql").read_text())

    def check(exchange: Json) -> Result:
        document = graphql.parse(exchange["body"]["query"])
        operation = document.definitions[0]
        values = graphql.get_variable_values(schema, operation.variable_definitions or [], exchange["body"]["variables"])
        name = " ".join(field.name.value for field in operation.selection_set.selections)
        return name, [*graphql.validate(schema, document), *(values if isinstance(values, list) else [])]

    return check


def main() -> None:
    check = {"heroku": heroku, "fly": fly, "ecs": ecs, "railway": railway}[sys.argv[1]]()
    lines = set()
    for name, found in map(check, json.loads(Path(sys.argv[3]).read_text())):
        print(*(found or []), sep="\n", file=sys.stderr)
        lines.add(name + (" unpublished" if found is None else " invalid" if found else ""))
    print(*sorted(lines), sep="\n")


main()
