import json
import re
import ssl

import httpx
import pytest

from opgnode.access import accounts, audit
from opgnode.errors import OperatorError
from tests.support.certificates import authority
from tests.support.console import PASSWORD, client, console, listed, logged_in
from tests.support.images import dicom, save
from tests.support.programs import in_process, opgnode

pytestmark = pytest.mark.slow

SECRET = "only the proxy knows this"


def routes(url):
    """Return the method and the path of every route that needs a login, for job 1."""
    found = []
    for template, operations in client(url).get("openapi.json").json()["paths"].items():
        path = re.sub(r"{.*}", "1", template).removeprefix("/api/")
        if not path.startswith(("login", "messages", "sign-on")):  # the login page needs these
            found += [(method, path) for method in operations]
    return found


def try_password(url, password, name="first"):
    return client(url).post("login", json={"name": name, "password": password})


def test_every_route_needs_a_login(url):
    stranger = client(url, **{"X-Forwarded-User": "first", "Cookie": "opgnode_login=guess"})
    found = routes(url)
    assert {("post", "jobs/1/signature"), ("get", "jobs/1/pixels"), ("post", "worklist")} <= set(found)
    assert {stranger.request(method, path, json={}).status_code for method, path in found} == {401}


def test_no_other_site_can_make_a_readers_browser_change_anything(url, http):
    posts = ["login", *(path for method, path in routes(url) if method == "post")]
    assert {http.post(path, headers={"Sec-Fetch-Site": "same-site"}).status_code for path in posts} == {403}
    del http.headers["X-Requested-With"]
    assert {http.post(path).status_code for path in posts} == {403}
    preflight = http.options(
        "logout", headers={"Origin": "http://other.invalid", "Access-Control-Request-Method": "POST"}
    )
    assert "access-control-allow-origin" not in preflight.headers
    assert {"HttpOnly", "SameSite=strict"} <= set(try_password(url, PASSWORD).headers["Set-Cookie"].split("; "))


def test_guessing_is_slowed_and_no_password_is_stored_or_repeated(bench, url, http):
    assert try_password(url, "x", "nobody").json() == try_password(url, "x").json()
    assert [try_password(url, word).status_code for word in ("a", "b", "c", "d", PASSWORD)] == [401] * 5
    bench.pass_time(61)
    assert try_password(url, PASSWORD, " First").status_code == 200
    assert PASSWORD not in try_password(url, PASSWORD * 20).text
    stored = b"".join(path.read_bytes() for path in bench.node.settings.data_dir.glob("ledger*"))
    assert b"$argon2id$" in stored
    assert PASSWORD.encode() not in stored
    assert http.cookies["opgnode_login"].encode() not in stored


@pytest.mark.parametrize("end", ["logout", "idle", "disabled"])
def test_a_login_ends(bench, url, http, end):
    copy = client(url, Cookie=f"opgnode_login={http.cookies['opgnode_login']}", **{"X-Requested-With": "poll"})
    bench.pass_time(20 * 60)
    assert copy.get("me").json()["name"] == "first"
    if end == "logout":
        http.post("logout")
    elif end == "idle":
        bench.pass_time(20 * 60)
    else:
        accounts.change(bench.ledger, "first", enabled=False)
    assert copy.get("me").status_code == 401


def test_a_disabled_user_cannot_log_in_and_the_attempt_is_recorded(bench, url, http):
    accounts.change(bench.ledger, "first", enabled=False)
    assert try_password(url, PASSWORD).status_code == 401
    assert next(audit.latest_events(bench.ledger, user="first")).action == "failed to log in"


def test_a_user_who_may_not_sign_can_only_look(bench, url):
    bench.receive(dicom())
    http = logged_in(bench, url, may_sign=False)
    assert http.post("worklist", json={}).status_code == 200
    changes = "jobs/1/signature", "jobs/1/retry", "uploads"
    assert {http.post(path, json={"revision": 1}).status_code for path in changes} == {403}


def test_a_role_can_hold_at_one_site_alone(bench, tmp_path):
    sites = {name: {"calling_ae_titles": [name.upper()]} for name in ("east", "north", "south")}
    bench.configure(sites=sites)
    for name in sites:
        bench.receive(dicom(), calling=name.upper())
    settings = tmp_path / "opgnode.toml"
    settings.write_text("".join(f"sites.{name}.calling_ae_titles = ['{name.upper()}']\n" for name in sites))
    where = "--data-dir", bench.node.settings.data_dir, "--config", settings
    accounts.add(bench.ledger, "eve", "Dr Eve", PASSWORD)
    in_process("users", "change", "eve", "--signs-at", "north", "--administers-at", "south", *where)

    with console(bench) as url:
        http = client(url)
        http.post("login", json={"name": "eve", "password": PASSWORD})

        def allowed(action):
            return [http.post(f"jobs/{job_id}/{action}", json={}).status_code != 403 for job_id in (1, 2, 3)]

        assert len(listed(http, show="all")) == 3
        assert allowed("signature") == allowed("orientation") == [False, True, False]
        assert allowed("retry") == allowed("patient") == allowed("withdrawal") == [False, True, True]
        assert [site["name"] for site in http.get("administration").json()["sites"]] == ["south"]
        assert http.post("administration/patients/erasure", json={"job_ids": [2]}).status_code == 404
        assert http.post("uploads", content=save(dicom(), tmp_path / "own.dcm").read_bytes()).json()["site"] == "north"

    with pytest.raises(OperatorError, match="a role at south needs that site"):
        accounts.change(bench.ledger, "eve", sites=["north"])
    in_process("users", "change", "eve", "--role", "viewer", *where)
    eve = accounts.find(bench.ledger, "eve")
    assert (eve.may_sign, eve.signs_at, eve.administers, eve.administers_at) == (False, [], False, [])


def test_the_address_is_the_one_that_the_proxy_added_last(bench):
    bench.configure(console={"proxy": {"secret": SECRET}})
    accounts.add(bench.ledger, "first", "Reader", None)
    forwarded = [("X-Forwarded-For", "198.51.100.1"), ("X-Forwarded-For", "192.0.2.7")]
    with console(bench) as url:
        http = client(url, **{"X-Proxy-Secret": SECRET, "X-Forwarded-User": "first"})
        http.post("worklist", json={}, headers=forwarded)
    assert next(audit.latest_events(bench.ledger)).address == "192.0.2.7"


@pytest.mark.parametrize(
    ("addresses", "secret", "user", "status"),
    [
        ("127.0.0.1", SECRET, "first", 200),
        ("127.0.0.1", SECRET, "stranger", 403),
        ("127.0.0.1", "a guess", "first", 401),
        ("192.0.2.0/24", SECRET, "first", 401),
    ],
)
def test_only_the_trusted_proxy_can_name_a_user(bench, addresses, secret, user, status):
    bench.configure(console={"proxy": {"secret": SECRET, "addresses": addresses}})
    accounts.add(bench.ledger, "first", "Reader", None)
    with console(bench) as url:
        assert client(url, **{"X-Proxy-Secret": secret, "X-Forwarded-User": user}).get("me").status_code == status
        assert try_password(url, "").status_code == 401


def test_the_proxy_cannot_let_a_disabled_user_in(bench):
    bench.configure(console={"proxy": {"secret": SECRET}})
    accounts.add(bench.ledger, "first", "Reader", None)
    accounts.change(bench.ledger, "first", enabled=False)
    with console(bench) as url:
        assert client(url, **{"X-Proxy-Secret": SECRET, "X-Forwarded-User": "first"}).get("me").status_code == 403


def test_bad_and_oversized_requests_get_a_plain_refusal(http):
    assert http.post("worklist", content=b" " * 1_100_000).status_code == 413
    assert http.post("worklist", content=b"\xff{").status_code in (400, 422)
    assert [http.get(f"jobs/{n}").status_code for n in (1, -1, 10**30, "x")] == [404, 404, 404, 422]
    assert http.post("worklist", json={"search": "%_\0'"}).json() == {"entries": [], "more": False, "elsewhere": False}


@pytest.mark.parametrize(
    "user", [("a b", "A", PASSWORD), ("a", "A^B", PASSWORD), ("a", "A", "short"), ("FIRST", "A", None)]
)
def test_an_invalid_user_is_refused(bench, http, user):
    with pytest.raises(OperatorError):
        accounts.add(bench.ledger, *user)
    assert [user.name for user in accounts.all_users(bench.ledger)] == ["first"]


def test_users_and_the_audit_record_from_the_command_line(bench, url):
    where = "--data-dir", bench.node.settings.data_dir
    assert opgnode("users", "add", "second", "--full-name", "Zoë [b]", *where, input=f"{PASSWORD}\r\n").returncode == 0
    assert [try_password(url, word, "second").status_code for word in ("wrong", PASSWORD)] == [401, 200]
    assert "Zoë [b]" in in_process("users", "list", *where).stdout
    events = json.loads(in_process("audit", "--json", *where).stdout)
    actions = [(event["user"], event["action"]) for event in events]
    assert actions == [("second", "logged in"), ("second", "failed to log in"), ("(operator)", "added the user second")]
    assert {event.address for event in audit.latest_events(bench.ledger, user="second")} == {"127.0.0.1"}


def test_a_change_to_a_user_leaves_the_rest_as_it_was(bench, url, http):
    accounts.change(bench.ledger, "FIRST", full_name=" Dr New ", may_sign=False)
    assert http.get("me").status_code == 401
    http.post("login", json={"name": "first", "password": PASSWORD}).raise_for_status()
    identity = http.get("me").json()
    assert (identity["full_name"], identity["may_sign"]) == ("Dr New", False)

    accounts.change(bench.ledger, "first", password="another long password")
    assert try_password(url, PASSWORD).status_code == 401
    assert try_password(url, "another long password").status_code == 200


def test_with_tls_nothing_is_served_without_it(tmp_path, bench):
    tls = authority(tmp_path, "ours")("console")
    trust = ssl.create_default_context(cafile=tls.pop("ca_file"))
    bench.configure(console={"tls": tls})
    accounts.add(bench.ledger, "first", "Reader", PASSWORD)
    with console(bench) as url, httpx.Client(verify=trust, trust_env=False, timeout=90) as http:
        login = {"json": {"name": "first", "password": PASSWORD}, "headers": {"X-Requested-With": "test"}}
        secure_url = url.replace("http:", "https:")
        assert "Secure" in http.post(f"{secure_url}/api/login", **login).headers["Set-Cookie"]
        with pytest.raises(httpx.TransportError):
            http.get(url)
