"""Load the settings. Flags beat the environment, which beats the file, which beats the defaults, key by key."""

import os
import re
import tomllib
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from opgnode.config.destinations import KINDS, spell_out_short_keys
from opgnode.config.experts import free_name, put_to_use
from opgnode.config.settings import Settings
from opgnode.errors import OperatorError, naming

Table = dict[str, Any]

CONFIG_VARIABLE = "OPGNODE_CONFIG"
_PREFIX = "OPGNODE_"
_PATH_KEY = re.compile(r"weights|checkpoint|path|data_dir|folder|\w+_file|\w+_folder")
_TOP_LEVEL_KEYS = (*Settings.model_fields, *KINDS)
_INHERITED_KEYS = ("time_zone", "language", "notation", "blind_share")
_TABLES_OF_USERS_KEYS = ("identifier_systems", "classes", "groups")


def load_settings(file: Path | None = None, *, for_node: bool = False, **flags: Any) -> Settings:
    """Combine a TOML file, the environment and flags. A flag that is None was not given.

    Only a node can watch a model. For any other command, a flag that names a watched model puts it to use.
    Raises OperatorError, which names the key and never repeats a value.
    """
    given_flags = {name: value for name, value in flags.items() if value is not None}
    stored = reduce(_merge, _read_variables(), _read_file(file) if file else {})
    of_flags = _normalise(given_flags, Path.cwd())
    if "models" in of_flags and isinstance(stored.get("models"), dict):
        of_flags["models"] = _named_apart(of_flags["models"], stored["models"])
    table = _merge(stored, of_flags)
    inherited = {key: table[key] for key in _INHERITED_KEYS if key in table}
    for name, site in _site_tables(table).items():
        table["sites"][name] = inherited | site
    try:
        settings = Settings.model_validate(table)
    except ValidationError as error:
        raise OperatorError("; ".join(map(_explain, error.errors()))) from None
    named = [] if for_node else [one["path"] for one in of_flags.get("models", {}).values()]
    return settings.model_copy(update={"models": put_to_use(settings.models, named)}) if named else settings


def _named_apart(given: Table, stored: Table) -> Table:
    """Rename each model of the flags whose name the settings have for another file. Every YOLO is called `best`."""
    models: Table = {}
    for name, model in given.items():
        namesake = stored.get(name)
        other_path = namesake.get("path") if isinstance(namesake, dict) else None
        is_taken = isinstance(other_path, Path) and other_path.resolve() != model["path"].resolve()
        models[free_name(model["path"], {*stored, *given, *models}) if is_taken else name] = model
    return models


def _merge(base: Table, override: Table) -> Table:
    """Return both tables as one, key by key at every depth."""
    merged = base | override
    for key in base.keys() & override.keys():
        if isinstance(base[key], dict) and isinstance(override[key], dict):
            merged[key] = _merge(base[key], override[key])
    return merged


def _read_variables() -> Iterator[Table]:
    """Yield a table for each of our environment variables that is not empty. Raises OperatorError for unknown ones."""
    for name, value in os.environ.items():
        if not name.upper().startswith(_PREFIX) or name == CONFIG_VARIABLE:
            continue
        keys = name[len(_PREFIX) :].lower().split("__")
        if keys[0] not in _TOP_LEVEL_KEYS:
            raise OperatorError(f"unknown environment variable {name}")
        table: Table = {keys.pop(): value}
        while keys:
            table = {keys.pop(): table}
        if value:
            yield _normalise(table, Path.cwd())


def _read_file(file: Path) -> Table:
    try:
        table = tomllib.loads(file.read_text("utf-8-sig"))
    except OSError as error:
        raise OperatorError(f"{file}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise OperatorError(f"{file}: not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        raise OperatorError(f"{file}: not valid TOML: {error}") from None
    return _normalise(table, file.absolute().parent)


def _normalise(table: Mapping[str, Any], folder: Path) -> Table:
    """Return one source's table with every site's short keys spelled out, so that sources merge key by key."""
    with naming("settings", ValueError):
        result = spell_out_short_keys(table)
        for name, site in _site_tables(result).items():
            result["sites"] = result["sites"] | {name: spell_out_short_keys(site)}
    return _with_absolute_paths(result, folder)


def _with_absolute_paths(table: Mapping[str, Any], folder: Path, table_name: str = "") -> Table:
    """Return a table whose relative paths, at any depth, start at `folder`. A key that a user chose names no path."""
    result: Table = {}
    for key, value in table.items():
        is_users_table = key in _TABLES_OF_USERS_KEYS and table_name not in ("sites", "destinations", "models")
        if isinstance(value, dict) and not is_users_table:
            result[key] = _with_absolute_paths(value, folder, key)
        elif isinstance(value, str | Path) and _PATH_KEY.fullmatch(key):
            result[key] = folder / Path(value).expanduser()
        else:
            result[key] = value
    return result


def _site_tables(table: Table) -> dict[str, Table]:
    """Return the named sites' tables. What is no table is left for validation to refuse."""
    sites = table.get("sites")
    return {name: site for name, site in sites.items() if isinstance(site, dict)} if isinstance(sites, dict) else {}


def _explain(error: ErrorDetails) -> str:
    """Word one validation error. A destination that has a short key is called by that."""
    key = ".".join(str(part) for part in error["loc"] if part != "[key]")
    key = re.sub(rf"destinations\.(?=({'|'.join(KINDS)})(\.|$))", "", key)
    if error["type"] == "unknown_keys":
        return "; ".join(_explain_unknown(key, name, error["ctx"]["known"]) for name in error["ctx"]["unknown"])
    if error["type"] == "unexpected_keyword_argument":
        return f"unknown setting {key}"
    subject = f"setting {key}" if key else "settings"
    return f"{subject}: {error['msg'].removeprefix('Value error, ')}"


def _explain_unknown(table: str, key: str, known: list[str]) -> str:
    """Word an unknown key, and suggest the most similar key of its table."""
    similar = get_close_matches(key, [*known, *KINDS] if "destinations" in known else known, 1)
    path = f"{table}.{key}" if table else key
    return f"unknown setting {path} (did you mean {similar[0]}?)" if similar else f"unknown setting {path}"
