"""What a program can depend on, as plain data: names, arguments, fields, flags and routes."""

import dataclasses
import inspect
from importlib import import_module

import pydantic
import typer

from council import Council, Simulator, compare, make_aggregator, report, stress
from council.cli import app
from council.files.audit_log import AuditLog
from council.server.app import create_app
from council.server.service import Service

MODULES = ("council", "council.protocols", "council.aggregators")
RULES = (
    *("auto", "plurality", "bda-shared", "bda-per-agent", "bda-confusion", "stacking", "gated-vote", "ds-em"),
    *("best-seat", "moa", "moa-lite", "self-moa", "argllms"),
)


def parameters(function):
    """Each parameter's place (None if it is keyword-only) and its default."""
    found = {}
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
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


def names():
    found = {}
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            found[f"{module.__name__}.{name}"] = members(value) if inspect.isclass(value) else parameters(value)
    return found


def results():
    """The members of the objects that public functions return."""
    traces = Simulator(rounds=1).traces(30)
    returned = {
        "compare": type(compare(traces, arms=["plurality"])),
        "stress": type(stress(traces, labels=5, arms=["plurality"], k=[], draws=1)),
        "report": inspect.signature(report).return_annotation,
    }
    for method in ("calibrate", "run", "estimate"):
        returned[method] = inspect.signature(getattr(Council, method)).return_annotation
    return {name: members(kind) for name, kind in returned.items()}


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
    return {"names": names(), "results": results(), "rules": rules, "commands": commands(), **routes(folder)}
