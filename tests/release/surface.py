"""What a program can depend on, as plain data: names, arguments, fields, flags, routes, codes, keys and tools."""

import dataclasses
import inspect
import typing
from importlib import import_module

import pydantic
import typer

import council
from council import Council, Notice, Simulator, aggregate, compare, make_aggregator, report, stress
from council.cli import app
from council.files.audit_log import AuditLog
from council.server.app import create_app
from council.server.service import Service
from tests.release.jobs import over_mcp, votes

MODULES = ("council", "council.protocols", "council.aggregators")
RULES = (
    *("auto", "plurality", "bda-shared", "bda-per-agent", "bda-confusion", "stacking", "gated-vote", "ds-em"),
    *("best-seat", "base-rate", "moa", "moa-lite", "self-moa", "argllms"),
)


def parameters(function):
    """Each parameter's place (None if it is keyword-only) and its default."""
    found = {}
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        if typing.get_origin(parameter.annotation) is typing.Unpack:
            [keywords] = typing.get_args(parameter.annotation)
            found |= {name: {"place": None} for name in keywords.__annotations__}
        if parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            continue
        found[parameter.name] = {
            "place": None if parameter.kind is parameter.KEYWORD_ONLY else place,
            "default": "required" if parameter.default is parameter.empty else repr(parameter.default),
        }
    return found


def members(kind):
    """The public fields, properties and methods that a class has from this package."""
    found = {}
    for owner in reversed(kind.__mro__):
        if not owner.__module__.startswith("council"):
            continue
        for name in vars(owner):
            if name == "__init__" or not name.startswith(("_", "model_")):
                member = getattr(kind, name)
                found[name] = parameters(member) if inspect.isroutine(member) else {}
    if issubclass(kind, pydantic.BaseModel):
        found |= {name: {} for name in kind.model_fields}
    if dataclasses.is_dataclass(kind):
        found |= {field.name: {} for field in dataclasses.fields(kind)}
    return found


def public():
    modules = map(import_module, MODULES)
    return {f"{module.__name__}.{name}": getattr(module, name) for module in modules for name in module.__all__}


def names():
    found = {name: members(value) if inspect.isclass(value) else parameters(value) for name, value in public().items()}
    del found["council.Verdicts"]["__init__"]  # Only `decide` and `aggregate` make one, out of internal parts.
    return found


def fields(kind):
    """Each field's type. There are none unless it is a record of this package."""
    if not inspect.isclass(kind) or not kind.__module__.startswith("council"):
        return {}
    if issubclass(kind, pydantic.BaseModel):
        computed = {name: field.return_type for name, field in kind.model_computed_fields.items()}
        return {name: field.annotation for name, field in kind.model_fields.items()} | computed
    return typing.get_type_hints(kind) if dataclasses.is_dataclass(kind) or issubclass(kind, tuple | dict) else {}


def records_in(annotation):
    if fields(annotation):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from records_in(argument)


def nested(path, kind, known):
    """The records inside one, but for the `known`. Each goes by the path to it, since its class's name is internal."""
    for name, annotation in fields(kind).items():
        for inner in records_in(annotation):
            if inner not in known:
                yield f"{path}.{name}", inner
                yield from nested(f"{path}.{name}", inner, [*known, inner])


def results():
    """The members of the objects that public functions return, and the fields of the records inside them."""
    traces = Simulator(rounds=1).traces(30)
    returned = {
        "compare": type(compare(traces, arms=["plurality"])),
        "stress": type(stress(traces, labels=5, arms=["plurality"], k=[], draws=1)),
        "summary": type(aggregate(votes(), rule="plurality").summary),
    }
    methods = [Council.calibrate, Council.run, Council.estimate, Council.status, Council.check]
    for function in [report, council.measure, council.select, *methods]:
        usual, *_ = typing.get_overloads(function) or [function]
        returned[function.__name__] = inspect.signature(usual).return_annotation
    found = {name: members(kind) for name, kind in returned.items()}
    known = public()
    for name, kind in (returned | known).items():
        for path, inner in nested(name, kind, known.values()):
            found.setdefault(path, {}).update({field: {} for field in fields(inner)})
    return found


def config_keys():
    """Each block's keys, with those of their defaults that are plain values."""

    def described(field):
        if field.is_required():
            return {"default": "required"}
        return {"default": repr(field.default)} if isinstance(field.default, str | int | float | None) else {}

    top = type(Council(seats=["openai/unused"]).config)
    blocks = [("config", top), *nested("config", top, [])]
    return {path: {key: described(field) for key, field in kind.model_fields.items()} for path, kind in blocks}


def notice_codes():
    return {code: {} for code in Notice.model_json_schema()["properties"]["code"]["enum"]}


def tools(folder):
    config = folder / "unused.yaml"
    config.write_text("seats: [openai/unused]")
    schemas = {tool.name: tool.input_schema for tool in over_mcp(lambda client: client.list_tools(), config).tools}
    return {
        tool: {name: {"required": name in schema.get("required", ())} for name in schema.get("properties", ())}
        for tool, schema in schemas.items()
    }


def commands():
    found = {}
    for name, command in typer.main.get_command(app).commands.items():
        arguments = [x for x in command.params if x.param_type_name == "argument"]
        found[name] = {f"argument {place}": {"required": x.required} for place, x in enumerate(arguments)}
        for option in (x for x in command.params if x.param_type_name == "option"):
            found[name] |= {flag: {"required": option.required, "default": str(option.default)} for flag in option.opts}
    return found


def routes(folder):
    server = create_app(
        Service(Council(seats=["openai/unused"]), AuditLog(folder / "served.jsonl"), 1, None), None, 1000
    )
    description = server.openapi()
    schemas = description["components"]["schemas"]
    return {
        "paths": {path: {method: {} for method in methods} for path, methods in description["paths"].items()},
        "bodies": {name: {field: {} for field in body.get("properties", ())} for name, body in schemas.items()},
    }


def surface(folder):
    rules = {name: parameters(type(make_aggregator(name))) for name in RULES}
    return {
        "names": names(),
        "results": results(),
        "rules": rules,
        "commands": commands(),
        **routes(folder),
        "notices": notice_codes(),
        "config": config_keys(),
        "tools": tools(folder),
    }
