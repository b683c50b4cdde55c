"""Logging in through a real OpenID Connect provider."""

from types import SimpleNamespace

import httpx
import pytest
from sqlalchemy import update

from opgnode.access import accounts
from opgnode.access.passwords import hash_password
from opgnode.errors import OperatorError
from opgnode.storage.ledger.schema import User
from tests.support import servers
from tests.support.console import PASSWORD, client, console, edits_of
from tests.support.images import dicom
from tests.support.nodes import Bench
from tests.support.waiting import free_port

pytestmark = pytest.mark.slow

GROUPS = {
    "north": {"role": "reader", "sites": ["north"]},
    "lookers": {"role": "viewer", "sites": "all"},
    "it": {"role": "administrator", "sites": "all"},
}


@pytest.fixture(scope="module")
def clinic(tmp_path_factory):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    with servers.login_provider(url) as issuer:
        oidc = {"issuer": issuer, "client_id": "opgnode", "client_secret": "a s+cret", "console_url": url}
        sites = {"north": {"calling_ae_titles": ["NORTH"]}}
        bench = Bench(tmp_path_factory.mktemp("node"), console={"oidc": oidc | {"groups": GROUPS}}, sites=sites)
        bench.receive(dicom())
        bench.read(dicom(PatientID="OTHER"), calling="NORTH")
        with console(bench, port):
            yield SimpleNamespace(bench=bench, url=url)


def sign_on(clinic, login):
    """The browser, and its last page."""
    browser = httpx.Client(base_url=clinic.url, follow_redirects=True, trust_env=False, timeout=60)
    page = browser.get("/api/sign-on/start")
    page = browser.post(page.url, data={"prompt": "login", "login": login, "password": "any"})
    return browser, browser.post(page.url, data={"prompt": "consent"})


@pytest.mark.parametrize(
    ("login", "sites", "signs_at", "settles_at"),
    [
        ("ada+north", ["north"], ["north"], ["north"]),
        ("kim+/north", ["north"], ["north"], ["north"]),
        ("bob+it", None, [], ["default", "north"]),
        ("eve+north+lookers", None, ["north"], ["north"]),
    ],
)
def test_each_group_gives_its_role_at_its_own_sites(clinic, login, sites, signs_at, settles_at):
    browser, _ = sign_on(clinic, login)

    me = browser.get("/api/me").json()
    jobs = [
        page.json() for page in map(browser.get, ["/api/jobs/1/progress", "/api/jobs/2/progress"]) if page.is_success
    ]
    assert accounts.find(clinic.bench.ledger, me["name"]).sites == sites
    assert [job["site"] for job in jobs if job["may_sign"]] == signs_at
    assert [job["site"] for job in jobs if job["may_settle"]] == settles_at
    assert (me["full_name"], me["may_sign"]) == (f"Dr {me['name']}", bool(signs_at))


@pytest.mark.parametrize(
    ("login", "why"),
    [
        ("guest+elsewhere", "yours are ['elsewhere']"),
        ("numbered", "yours are ['5']"),
        ("ungrouped", "no claim `groups`"),
    ],
)
def test_somebody_in_no_group_is_told_why_and_stays_out(clinic, login, why):
    browser, page = sign_on(clinic, login)

    assert (page.status_code, "in no group" in page.text, why in page.text) == (403, True, True)
    assert browser.get("/api/me").status_code == 401


def test_the_providers_own_refusal_is_passed_on(clinic):
    browser = httpx.Client(base_url=clinic.url, follow_redirects=True, trust_env=False, timeout=60)
    login_page = browser.get("/api/sign-on/start")

    assert "access_denied" in browser.get(f"{login_page.url}/abort").text


def test_nobody_signs_without_a_name(clinic):
    def signature():
        http = client(
            clinic.url, Cookie=f"opgnode_login={sign_on(clinic, 'nameless+north')[0].cookies['opgnode_login']}"
        )
        return http.get("me").json()["name"], http.post("jobs/2/signature", json=edits_of(http, 2)).json()

    name, refusal = signature()
    assert refusal["code"] == "sign_without_name"

    accounts.change(clinic.bench.ledger, name, full_name="Dr Given Here")
    assert signature()[1]["review"]["name"] == "Dr Given Here"


def test_a_providers_user_has_no_password_here(clinic):
    sign_on(clinic, "pat+north")
    with pytest.raises(OperatorError, match="at the provider"):
        accounts.change(clinic.bench.ledger, "pat", password=PASSWORD)

    clinic.bench.ledger.change(update(User).filter_by(name="pat").values(password_hash=hash_password(PASSWORD)))
    assert client(clinic.url).post("login", json={"name": "pat", "password": PASSWORD}).status_code == 401


def test_a_namesake_does_not_become_the_local_user_and_can_be_disabled(clinic):
    accounts.add(clinic.bench.ledger, "local", "Local Reader", PASSWORD)

    name = sign_on(clinic, "local+lookers")[0].get("/api/me").json()["name"]
    accounts.change(clinic.bench.ledger, name, enabled=False)

    assert name.startswith("local-")
    assert sign_on(clinic, "local+lookers")[1].status_code == 403


def test_the_providers_answer_works_once_and_only_in_the_browser_that_asked(clinic):
    browser, page = sign_on(clinic, "ada+north")
    (answer,) = [step.url for step in page.history if step.url.path.endswith("/return")]

    assert httpx.get(answer, trust_env=False).status_code == 403
    assert browser.get(answer).status_code == 403
