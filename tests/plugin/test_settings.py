import pytest

from opgnode.config.loading import load_settings
from opgnode.config.settings import Settings
from opgnode.delivery.destinations import destinations
from opgnode.errors import OperatorError

SAMPLE = """\
port = 104
data_dir = "data"
time_zone = "Europe/Zurich"
issuer = "Zürich"
fhir = "https://ehr.example/fhir/"

[pacs]
address = "PACS@pacs.example:104"
objects = ["sr"]

[sites.north]
calling_ae_titles = ["NORTH"]
pacs = "N@[::1]:104"
"""


@pytest.fixture
def load(tmp_path):
    def load(text=SAMPLE, encoding="utf-8", **flags):
        (tmp_path / "opgnode.toml").write_bytes(text.encode(encoding))
        return load_settings(tmp_path / "opgnode.toml", **flags)

    return load


def test_it_listens_on_loopback_and_sends_nowhere_until_told_otherwise():
    settings = load_settings()
    assert (settings.host, settings.http_port, settings.destinations) == ("127.0.0.1", None, {})


def test_flags_beat_the_environment_which_beats_the_file_key_by_key(load, monkeypatch, tmp_path):
    variables = {"PORT": "1", "WORKERS": "3", "PACS": "B@b:2", "FHIR__TOKEN": "hunter2", "ALLOWED_AE_TITLES": "A, B"}
    for name, value in (variables | {"LIMITS__FILE_MB": "9", "EXPERTS__CARIES__ENABLED": "false"}).items():
        monkeypatch.setenv(f"OPGNODE_{name}", value)
    settings = load(port=2, workers=None)
    assert (settings.port, settings.workers, settings.data_dir) == (2, 3, tmp_path / "data")
    pacs, ehr = settings.destinations["pacs"], settings.destinations["fhir"]
    assert (pacs.address, pacs.objects) == ("B@b:2", ("sr",))
    assert (ehr.url, ehr.token.get_secret_value()) == ("https://ehr.example/fhir", "hunter2")
    assert (settings.allowed_ae_titles, settings.limits.file_mb, settings.experts["caries"].enabled) == (
        ("A", "B"),
        9,
        False,
    )
    assert "hunter2" not in repr(settings)
    assert Settings.model_validate_json(settings.model_dump_json()) == settings


def test_release_is_passed_on_to_each_site_and_destination_that_has_none(load, monkeypatch):
    text = """
    pacs = "A@a:104"
    hl7 = {address = "a:2575", release = "all"}
    sites.north = {calling_ae_titles = ["N"], pacs = "N@n:104"}
    sites.south = {calling_ae_titles = ["S"], pacs = "S@s:104", release = "none"}
    """
    monkeypatch.setenv("OPGNODE_RELEASE", "signed")
    found = {
        name: (one.releases(signed=False), one.releases(signed=True)) for name, one in destinations(load(text)).items()
    }
    assert found == {
        "default/pacs": (False, True),
        "default/hl7": (True, True),
        "north/pacs": (False, True),
        "south/pacs": (False, False),
    }


def test_a_mistyped_release_is_named_once_where_it_was_written(load):
    text = """
    release = "Signed"
    sites.north = {calling_ae_titles = ["N"], pacs = "N@n:104"}
    """
    with pytest.raises(OperatorError, match=r"^setting release: expected all[^;]*$"):
        load(text)


def test_a_site_inherits_the_time_zone_but_no_destination_or_issuer(load):
    north = load().sites["north"]
    assert (north.time_zone.key, list(north.destinations), north.issuer) == ("Europe/Zurich", ["pacs"], "")


def test_a_site_has_any_number_of_each_kind_under_stable_names(load, monkeypatch, tmp_path):
    text = """
    results_folder = "out"
    destinations.pacs = {address = "A@a:104", compress = false}
    destinations.research = {kind = "pacs", address = "https://b.example", profile = "standard", release = "signed"}
    destinations.letters = {kind = "results_folder", folder = "letters", objects = ["paper"]}
    """
    monkeypatch.setenv("OPGNODE_DESTINATIONS__RESEARCH__OBJECTS", "sr, overlay")
    settings = load(text, pacs="C@c:104")
    found = {
        name: (one.address, one.kinds, one.is_archive, one.releases(signed=False))
        for name, one in destinations(settings).items()
    }
    assert found == {
        "default/results_folder": (str(tmp_path / "out"), ("json", "sr", "seg", "picture", "paper"), False, True),
        "default/pacs": ("C@c:104", ("sr", "seg", "overlay"), True, True),
        "default/research": ("https://b.example", ("sr-standard", "overlay"), False, False),
        "default/letters": (str(tmp_path / "letters"), ("paper",), False, True),
    }
    assert not settings.archive.compress
    assert Settings.model_validate_json(settings.model_dump_json()) == settings


def test_variables_reach_into_a_sites_destination_and_an_empty_one_is_not_given(load, monkeypatch):
    variables = {"SITES__NORTH__PACS__COMPRESS": "false", "SITES__NORTH__HL7": "ris:2575", "PORT": "", "FHIR": ""}
    for name, value in variables.items():
        monkeypatch.setenv(f"OPGNODE_{name}", value)
    settings = load()
    north = settings.sites["north"]
    assert (north.archive.address, north.archive.compress) == ("N@[::1]:104", False)
    assert (north.destinations["hl7"].address, settings.port) == ("ris:2575", 104)


def test_a_file_saved_on_windows_means_the_same(load):
    assert load(SAMPLE.replace("\n", "\r\n"), "utf-8-sig") == load()
    for encoding in ("utf-16", "cp1252"):
        with pytest.raises(OperatorError, match="not UTF-8"):
            load(encoding=encoding)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prot = 1", r"unknown setting prot \(did you mean port"),
        ("[limits]\nfile_size = 1", "unknown setting limits.file_size"),
        ("[sites.a]\ncalling_ae_titles = ['A']\nport = 1", "unknown setting sites.a.port"),
        ("[experts.cavities]\nenabled = false", "experts.cavities"),
        ("[experts.caries]\nthreshold = 40", "experts.caries.threshold"),
        ("[limits]\nmegapixels = 0", "megapixels is too small"),
        ("pacs = 'pacs:104'", "AET@HOST:PORT"),
        ("pacs = 'A@b:70000'", "AET@HOST:PORT"),
        ("fhir = 'https://me:hunter2@ehr.example'", "not in the URL"),
        ("fhir = 'https://me:hunter2'", "fhir.url"),
        ("[fhir]\nurl = 'https://a.example'\ntoken = 'Bearer hunter2'", "fhir.token: .*leave out the word Bearer"),
        ("vlm.models.a = {url = 'https://a.example', model = 'm', api_key = 'Bearer hunter2'}", "api_key: .*Bearer"),
        ("database_url = 'mysql://me:hunter2@db'", "postgresql://"),
        ("time_zone = 'Mars/Olympus'", "time_zone"),
        ("issuer = 'n'\nfhir = {url = 'http://a', identifier_systems = {N = 'urn:n'}}", "issuer n is not among"),
        ("pacs = 'A@b:1'\ndestinations.pacs.address = 'C@d:1'", "two destinations are named pacs"),
        ("[destinations.a]\n[destinations.a]", "Cannot declare .*'a'.* twice"),
        ("[[destinations]]\nkind = 'pacs'", "under its name"),
        ("destinations.a = {kind = 'email'}", "destinations.a: .* kind is one of pacs, fhir, hl7, results_folder"),
        ("destinations.a = {url = 'https://a'}", "destinations.a: .* kind is one of"),
        ("destinations.'a/b' = {kind = 'hl7', address = 'a:1'}", "destinations.a/b"),
        ("destinations.pacs = {kind = 'hl7', address = 'a:1'}", "the name pacs is kept"),
        ("destinations.a = {kind = 'hl7', address = 'a:1', token = 'hunter2'}", "unknown setting destinations.a.token"),
        ("pacs = {address = 'A@b:1', profile = 'horos'}", "setting pacs.profile: .*'ohif' or 'standard'"),
        ("pacs = {address = 'A@b:1', sr_viewer_labels = false}", "unknown setting pacs.sr_viewer_labels"),
        ("pacs = 5", "setting pacs: expected a table"),
        ("hl7 = 'a:1'\ndestinations.b = {kind = 'hl7', address = 'a:1'}", "hl7 and b have the same address"),
        ("pacs = 'A@b:1'\ndestinations.b = {kind = 'pacs', address = 'B@b:1', archive = true}", "both the archive"),
        (
            "fhir = {url = 'https://a', identifier_systems = {N = 'urn:n'}}\n"
            "destinations.b = {kind = 'fhir', url = 'https://b', identifier_systems = {N = 'urn:m'}}",
            "fhir and b give the issuer N different identifier_systems",
        ),
        ("watch_folder = 'in'\ndestinations.a = {kind = 'results_folder', folder = 'in/a'}", "watch_folder must not"),
        ("port = ", "not valid TOML"),
        ("[tls]\ncertificate_file = 'absent.pem'", "tls.certificate_file"),
        ("[sites.a]\ncalling_ae_titles = ['X']\n[sites.b]\ncalling_ae_titles = ['X']", "X belongs to two sites"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_repeated(load, text, message):
    with pytest.raises(OperatorError, match=message) as error:
        load(text)
    assert "hunter2" not in str(error.value)


@pytest.mark.parametrize(
    ("name", "message"), [("OPGNODE_PROT", "OPGNODE_PROT"), ("OPGNODE_LIMITS__SIZE", "limits.size")]
)
def test_an_unknown_variable_is_named(monkeypatch, name, message):
    monkeypatch.setenv(name, "1")
    with pytest.raises(OperatorError, match=message):
        load_settings()


def test_a_relative_folder_starts_at_the_file_whatever_its_destination_is_named(tmp_path):
    file = tmp_path / "opgnode.toml"
    file.write_text('destinations.classes = {kind = "results_folder", folder = "out"}')

    assert load_settings(file).destinations["classes"].folder == tmp_path / "out"


@pytest.mark.parametrize(
    ("kind", "key", "one", "other"),
    [
        ("results_folder", "folder", "r1", "s/../r1"),
        ("pacs", "address", "A@LocalHost:104", "A@127.0.0.1:104"),
        ("fhir", "url", "http://localhost/r4", "http://127.0.0.1:80/r4/"),
        ("hl7", "address", "localhost:2575", "[::1]:2575"),
    ],
)
def test_one_destination_in_two_spellings_is_refused(load, kind, key, one, other):
    with pytest.raises(OperatorError, match="would get every result twice"):
        load(f"{kind} = '{one}'\ndestinations.b = {{kind = '{kind}', {key} = '{other}'}}")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("destinations.ref = {kind = 'hl7', address = 'a:1', relase = 'all'}", "destinations.ref.relase .* release"),
        ("console.prot = 1", "console.prot .* port"),
        ("sites.north.pasc = 'A@b:1'", "sites.north.pasc .* pacs"),
    ],
)
def test_a_misspelt_key_is_told_the_similar_key_of_its_own_table(load, text, message):
    with pytest.raises(OperatorError, match=f"unknown setting {message}"):
        load(text)
