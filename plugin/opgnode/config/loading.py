"""Load the settings. Flags beat the environment, which beats the file, which beats the defaults, key by key."""

import os
import re
import tomllib
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from opgnode.config.destinations import KINDS, spell_out_short_keys
from opgnode.config.settings import Settings
from opgnode.errors import OperatorError

Table = dict[str, Any]

CONFIG_VARIABLE = "OPGNODE_CONFIG"
_PREFIX = "OPGNODE_"
_SHORT_VARIABLE = re.compile(rf"(opgnode_(?:sites__(?:(?!__).)+__)?)({'|'.join(KINDS)})(__.+)?")
"""A variable that gives a destination by its short key: the site's part, that key, and any key below it."""
_PATH_KEY = re.compile(r"weights|checkpoint|data_dir|folder|\w+_file|\w+_folder")
_TOP_LEVEL_KEYS = (*Settings.model_fields, *KINDS)
_INHERITED_KEYS = ("time_zone", "language", "notation")
_TABLES_OF_USERS_KEYS = ("identifier_systems", "classes", "groups")


def load_settings(file: Path | None = None, **flags: Any) -> Settings:
    """Combine a TOML file, the environment and flags. A flag that is None was not given.

    Raises OperatorError, which names the key and never repeats a value.
    """
    given_flags = {name: value for name, value in flags.items() if value is not None}
    sources = (
        InitSettingsSource(_Merged, _normalise(given_flags, Path.cwd())),
        _EnvironmentSource(_Variables),
        InitSettingsSource(_Merged, _read_file(file) if file else {}),
    )
    table = _Merged.of(sources)
    _inherit(table)
    try:
        return Settings.model_validate(table)
    except ValidationError as error:
        raise OperatorError("; ".join(map(_explain, error.errors()))) from None


class _Merged(BaseSettings):
    """Merges sources without validating them, so that `Settings` itself reads no environment."""

    model_config = SettingsConfigDict(extra="allow")

    @classmethod
    def of(cls, sources: tuple[PydanticBaseSettingsSource, ...]) -> Table:
        class WithSources(_Merged):
            @classmethod
            def settings_customise_sources(cls, *_: Any, **__: Any) -> tuple[PydanticBaseSettingsSource, ...]:
                return sources

        return WithSources().model_extra or {}


class _Variables(BaseSettings, Settings):
    """Tells the environment's source which keys there are."""

    model_config = SettingsConfigDict(
        env_prefix=_PREFIX, env_nested_delimiter="__", env_ignore_empty=True, enable_decoding=False, defer_build=True
    )


class _EnvironmentSource(EnvSettingsSource):
    def __call__(self) -> Table:
        _refuse_unknown_variables()
        self.env_vars = {_spelled_out(name): value for name, value in self.env_vars.items()}
        return _normalise(super().__call__(), Path.cwd())


def _refuse_unknown_variables() -> None:
    for name in os.environ:
        if not name.upper().startswith(_PREFIX) or name == CONFIG_VARIABLE:
            continue
        top_level_key = name[len(_PREFIX) :].partition("__")[0].lower()
        if top_level_key not in _TOP_LEVEL_KEYS:
            raise OperatorError(f"unknown environment variable {name}")


def _spelled_out(variable: str) -> str:
    """Return a variable's full name: `opgnode_pacs` is short for `opgnode_destinations__pacs__address`."""
    short = _SHORT_VARIABLE.fullmatch(variable)
    if short is None:
        return variable
    site, name, key = short.groups()
    return f"{site}destinations__{name}{key or '__' + KINDS[name].address_key}"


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
    try:
        result = spell_out_short_keys(table)
        for name, site in _site_tables(result).items():
            result["sites"] = result["sites"] | {name: spell_out_short_keys(site)}
    except ValueError as error:
        raise OperatorError(f"settings: {error}") from None
    return _with_absolute_paths(result, folder)


def _with_absolute_paths(table: Mapping[str, Any], folder: Path) -> Table:
    """Return a table whose relative paths, at any depth, start at `folder`."""
    result: Table = {}
    for key, value in table.items():
        if isinstance(value, dict) and key not in _TABLES_OF_USERS_KEYS:
            result[key] = _with_absolute_paths(value, folder)
        elif isinstance(value, str | Path) and _PATH_KEY.fullmatch(key):
            result[key] = folder / Path(value).expanduser()
        else:
            result[key] = value
    return result


def _site_tables(table: Table) -> dict[str, Table]:
    """Return the named sites' tables. What is no table is left for validation to refuse."""
    sites = table.get("sites")
    return {name: site for name, site in sites.items() if isinstance(site, dict)} if isinstance(sites, dict) else {}


def _inherit(table: Table) -> None:
    """Give each named site the top level's time zone, language and notation, unless it has its own."""
    inherited = {key: table[key] for key in _INHERITED_KEYS if key in table}
    for name, site in _site_tables(table).items():
        table["sites"][name] = inherited | site


def _explain(error: ErrorDetails) -> str:
    """Word one validation error. A destination that has a short key is called by that."""
    key = ".".join(str(part) for part in error["loc"] if part != "[key]")
    key = re.sub(rf"destinations\.(?=({'|'.join(KINDS)})(\.|$))", "", key)
    if error["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        similar = get_close_matches(key, _TOP_LEVEL_KEYS, 1)
        return f"unknown setting {key} (did you mean {similar[0]}?)" if similar else f"unknown setting {key}"
    subject = f"setting {key}" if key else "settings"
    return f"{subject}: {error['msg'].removeprefix('Value error, ')}"
