"""`opgnode users` and `opgnode audit`."""

import math
import sys
from datetime import datetime, timedelta
from itertools import chain
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

from typer import Argument, Option, Typer, prompt

from opgnode.cli import options
from opgnode.cli.tables import print_rows
from opgnode.cli.terminal import say
from opgnode.errors import OperatorError

if TYPE_CHECKING:
    from opgnode.storage.node import Node

app = Typer(no_args_is_help=True, help="Say who may use the review console.")

_Name = Annotated[str, Argument(help="What they log in with.")]
_FULL_NAME_HELP = "As it stands under a signed report."
_SIGN_HELP = "Whether they may sign reports, whatever their role."
_Role = Annotated[Literal["viewer", "reader", "administrator"] | None, Option(help="Only a reader signs.")]
_Sites = Annotated[list[str] | None, Option("--site", metavar="SITE", help="They see only its jobs. Repeatable.")]
_AllSites = Annotated[bool, Option("--all-sites", help="They see every site's jobs.")]
_SignsAt = Annotated[list[str] | None, Option(metavar="SITE", help="They sign only at this site. Repeatable.")]
_AdministersAt = Annotated[list[str] | None, Option(metavar="SITE", help="They administer only this. Repeatable.")]
_DATES = ["%Y-%m-%d"]
_MAX_JOB_ID = 2**31 - 1
_BYTE_ORDER_MARK = "\ufeff"


@app.command()
def add(
    name: _Name,
    full_name: Annotated[str | None, Option(help=_FULL_NAME_HELP, show_default="NAME")] = None,
    role: _Role = "reader",
    sign: Annotated[bool | None, Option(help=_SIGN_HELP)] = None,
    password: Annotated[bool, Option(help="Without one, they come only through the trusted proxy.")] = True,
    sites: _Sites = None,
    all_sites: _AllSites = False,
    signs_at: _SignsAt = None,
    administers_at: _AdministersAt = None,
    data_dir: options.DataDir = None,
    config: options.Config = None,
) -> None:
    """Add a user. The password is asked for, or read from standard input."""
    from opgnode.access import accounts

    signing, administering = _rights(role, sign, signs_at, administers_at)
    is_new = not (options.settings_from(config, data_dir=data_dir).data_dir / "spool").is_dir()
    node = options.open_node(config, data_dir, create=True)
    if is_new:
        say(f"A new data folder is made: {node.settings.data_dir}")
    _check_sites(node, sites, signs_at, administers_at, all_sites=all_sites)
    if node.settings.sites and not (sites or all_sites):
        names = ", ".join(node.settings.all_sites)
        raise OperatorError(f"say whose patients {name} sees: --site with any of {names}, or --all-sites")
    new_password = _read_password() if password else None
    accounts.add(
        node.ledger,
        name,
        full_name or name,
        new_password,
        may_sign=bool(signing.everywhere),
        administers=bool(administering.everywhere),
        signs_at=signing.sites or (),
        administers_at=administering.sites or (),
        sites=sites or None,
    )
    _note(node, f"added the user {name}")
    say(f"{name} can now log in")


@app.command()
def change(
    names: Annotated[list[str], Argument(metavar="NAME...", help="What they log in with.")],
    full_name: Annotated[str | None, Option(help=_FULL_NAME_HELP)] = None,
    role: _Role = None,
    sign: Annotated[bool | None, Option(help=_SIGN_HELP)] = None,
    enable: Annotated[bool | None, Option("--enable/--disable", help="Let them in, or not.")] = None,
    password: Annotated[bool, Option("--password", help="Set a new one.")] = False,
    sites: _Sites = None,
    all_sites: _AllSites = False,
    signs_at: _SignsAt = None,
    administers_at: _AdministersAt = None,
    data_dir: options.DataDir = None,
    config: options.Config = None,
) -> None:
    """Change users, and log them out everywhere."""
    from opgnode.access import accounts

    if len(names) > 1 and (full_name or password):
        raise OperatorError("--full-name and --password are for one user at a time")
    node = options.open_node(config, data_dir)
    _check_sites(node, sites, signs_at, administers_at, all_sites=all_sites)
    signing, administering = _rights(role, sign, signs_at, administers_at)
    new_sites = [] if all_sites else sites or None
    new_password = _read_password() if password else None
    for name in names:
        accounts.change(
            node.ledger,
            name,
            full_name=full_name,
            password=new_password,
            may_sign=signing.everywhere,
            administers=administering.everywhere,
            signs_at=signing.sites,
            administers_at=administering.sites,
            enabled=enable,
            sites=new_sites,
        )
        _note(node, f"{'disabled' if enable is False else 'changed'} the user {name}")
        say(f"{name} is changed, and logged out")


@app.command("list")
def list_users(as_json: options.Json = False, data_dir: options.DataDir = None, config: options.Config = None) -> None:
    """List the users."""
    from opgnode.access import accounts

    ledger = options.open_node(config, data_dir, reads_only=True).ledger
    columns = ("name", "full_name", "may_sign", "administers", "enabled", "sites", "signs_at", "administers_at")
    rows = [{column: getattr(user, column) for column in columns} for user in accounts.all_users(ledger)]
    print_rows(rows, as_json=as_json)


def audit(
    job: Annotated[int | None, Option(metavar="ID", min=1, max=_MAX_JOB_ID, help="Only this job.")] = None,
    user: Annotated[str | None, Option(metavar="NAME", help="Only this user.")] = None,
    since: Annotated[datetime | None, Option(formats=_DATES, help="The first day.")] = None,
    until: Annotated[datetime | None, Option(formats=_DATES, help="The last day.")] = None,
    limit: Annotated[int, Option(min=1, max=10_000_000)] = 100,
    as_json: options.Json = False,
    data_dir: options.DataDir = None,
    config: options.Config = None,
) -> None:
    """Show who viewed and signed what in the console, newest first."""
    from opgnode.access.audit import latest_events

    node = options.open_node(config, data_dir, reads_only=True)
    time_zone = node.settings.time_zone
    start = since.replace(tzinfo=time_zone).timestamp() if since else 0
    end = (until + timedelta(days=1)).replace(tzinfo=time_zone).timestamp() if until else math.inf
    rows = (
        {
            "time": datetime.fromtimestamp(event.at, time_zone).isoformat(timespec="seconds"),
            "user": event.user,
            "address": event.address,
            "action": event.action,
            "job_id": event.job_id,
            "revision": event.revision,
        }
        for event in latest_events(node.ledger, job_id=job, user=user, period=(start, end), limit=limit)
    )
    if print_rows(rows, as_json=as_json) == limit and not as_json:
        say(f"These are the latest {limit}. There may be more: raise --limit.")


def _note(node: "Node", action: str) -> None:
    from opgnode.access.audit import OPERATOR, note

    note(node.ledger, OPERATOR, action)


class _Right(NamedTuple):
    """Whether a right holds at all of a user's sites, and else at which. None leaves it as it is."""

    everywhere: bool | None
    sites: list[str] | None


def _rights(
    role: str | None, sign: bool | None, signs_at: list[str] | None, administers_at: list[str] | None
) -> tuple[_Right, _Right]:
    """Return the right to sign and the right to administer, as the options give them."""
    if sign is not None and signs_at:
        raise OperatorError("give only one of --sign, --no-sign and --signs-at")
    if role is None:
        return _right(sign, signs_at), _right(None, administers_at)
    return _right(role == "reader" if sign is None else sign, signs_at), _right(role == "administrator", administers_at)


def _right(everywhere: bool | None, only_at: list[str] | None) -> _Right:
    if only_at:
        return _Right(everywhere=False, sites=only_at)
    return _Right(everywhere, None if everywhere is None else [])


def _check_sites(node: "Node", sites: list[str] | None, *role_sites: list[str] | None, all_sites: bool) -> None:
    if sites and all_sites:
        raise OperatorError("give either --site or --all-sites")
    for site in chain.from_iterable(filter(None, [sites, *role_sites])):
        node.settings.require_site(site)


def _read_password() -> str:
    """Read a password: twice at a terminal, or else from standard input, which may be a file from Windows."""
    if sys.stdin.isatty():
        return str(prompt("Password", hide_input=True, confirmation_prompt=True))
    return sys.stdin.readline().removeprefix(_BYTE_ORDER_MARK).rstrip("\r\n")
