"""The ledger's migrations and races, on both databases."""

import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, Table, select, text

from opgnode.access.audit import latest_events
from opgnode.config.settings import Settings
from opgnode.errors import OperatorError, TransientError, in_english
from opgnode.storage.ledger import jobs, lifecycle, outbox, restores
from opgnode.storage.ledger.copying import copy_as_it_is, up_to_date_view
from opgnode.storage.ledger.database import Ledger, LedgerUnavailable
from opgnode.storage.ledger.lifecycle import JobEvent
from opgnode.storage.ledger.queries import destination_problems, job_record, latest_jobs
from opgnode.storage.ledger.schema import Base, DeliveryState, Organisation, State
from tests.support import servers
from tests.support.first_schema import create_first_schema
from tests.support.waiting import free_port, wait_for


@pytest.fixture(scope="module")
def postgresql():
    with servers.postgresql() as url:
        yield url


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def ledger(request, tmp_path):
    """An empty database."""
    if request.param == "sqlite":
        return Ledger(tmp_path / "a ?%20 ledger.sqlite")
    ledger = Ledger(request.getfixturevalue("postgresql"))
    with ledger.engine.begin() as connection:
        connection.execute(text("DROP SCHEMA public CASCADE; CREATE SCHEMA public"))
    return ledger


@pytest.fixture
def settings(tmp_path):
    """Today the unit NORTH_OPG belongs to the south."""
    return Settings(data_dir=tmp_path, sites={"south": {"calling_ae_titles": ["NORTH_OPG"]}})


def add(ledger, number):
    name = str(number)
    values = {"fingerprint": name, "folder": name, "calling_ae_title": "UNIT", "site": "default"}
    with ledger.write() as session:
        return lifecycle.create(ledger, session, JobEvent.RECEIVE, **values)


def make_old(ledger, settings=None, revision="0001"):
    """Give an empty database the schema of an earlier release."""
    with ledger.engine.begin() as connection:
        create_first_schema(connection)
        config = Config(attributes={"settings": settings, "connection": connection})
        config.set_main_option("script_location", "opgnode.storage.ledger:migrations")
        command.upgrade(config, revision)


def add_as_first_schema(ledger, job_id, sender, *destinations, **values):
    """A job as 276ce0e stored it, with a waiting delivery to each destination."""
    job = {
        "id": job_id,
        "fingerprint": str(job_id),
        "folder": f"folder{job_id}",
        "calling_ae_title": sender,
        "state": "SEALED",
        "has_pixels": True,
        **dict.fromkeys(("sop_instance_uid", "study_instance_uid", "reason"), ""),
        **dict.fromkeys(("background", "uploaded", "forced"), False),
        **dict.fromkeys(("revision", "attempts", "received_at", "updated_at"), 1),
    }
    delivery = {
        "job_id": job_id,
        "kind": "sr",
        "file": "r1/sr.dcm",
        "state": "PENDING",
        "reason": "",
        "attempts": 0,
        "due_at": 1,
    }
    with ledger.engine.begin() as connection:
        connection.execute(Table("jobs", MetaData(), autoload_with=connection).insert(), job | values)
        deliveries = Table("outbox", MetaData(), autoload_with=connection)
        for revision, destination in enumerate(destinations, 1):
            connection.execute(deliveries.insert(), delivery | {"revision": revision, "destination": destination})


@pytest.mark.parametrize("is_old", [False, True])
def test_a_new_and_a_migrated_ledger_have_todays_schema_and_a_newer_one_is_refused(ledger, settings, is_old):
    if is_old:
        make_old(ledger)
    ledger.migrate(settings)
    add(ledger, 1)
    ledger.migrate(settings)
    with ledger.engine.begin() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    assert [job.id for job in latest_jobs(ledger) if job.fingerprint == "1"]
    with pytest.raises(OperatorError, match="newer opgnode"):
        ledger.migrate(settings)


def test_old_jobs_get_their_site_and_archive_from_the_best_evidence(ledger, settings, tmp_path):
    north = {"calling_ae_titles": ["NORTH_OPG", "NORTH_PACS"], "pacs": {"address": "NORTH_PACS@host:104"}}
    (tmp_path / "routing.json").write_text(json.dumps({"pacs": None, "sites": {"north": north}}))
    source = tmp_path / "spool" / "fo" / "folder1" / "source.dcm"
    source.parent.mkdir(parents=True)
    source.write_bytes(b"12345")
    make_old(ledger)
    add_as_first_schema(ledger, 1, "NORTH_OPG", "east/pacs", "default/pacs")
    add_as_first_schema(ledger, 2, "NORTH_OPG")
    add_as_first_schema(ledger, 3, "NORTH_PACS")
    add_as_first_schema(ledger, 4, "UNCLAIMED")
    add_as_first_schema(ledger, 5, "OLD_ARCHIVE", site="west")
    add_as_first_schema(ledger, 6, "UPLOAD", site="default", uploaded=True)

    ledger.migrate(settings)

    migrated = latest_jobs(ledger)[::-1]
    assert [job.site for job in migrated] == ["east", "north", "north", "default", "west", "default"]
    assert [job.id for job in migrated if job.archived] == [3, 5]
    assert migrated[0].source_bytes == 5
    own, astray = job_record(ledger, 1).deliveries
    assert own.state is DeliveryState.PENDING
    assert (astray.state, astray.due_at) == (DeliveryState.BLOCKED, None)


def test_old_sentences_stay_readable_and_a_damaged_result_and_an_ehrs_doubt_are_still_recognised(ledger, settings):
    make_old(ledger, settings, "0003")
    words = 'withdrawn by a person: "{Müller}" \\ 100%'
    damaged = "its stored file is missing or damaged, and is being made again"
    add_as_first_schema(ledger, 1, "UNIT", "default/pacs", site="default", reason=words, identity_doubt="the EHR's")
    add_as_first_schema(ledger, 2, "UNIT", "default/pacs", site="default", identity_doubt="the node's")
    with ledger.engine.begin() as connection:
        connection.execute(text(f"UPDATE outbox SET state = 'BLOCKED', reason = '{damaged}' WHERE job_id = 1"))
        connection.execute(text("INSERT INTO lanes VALUES ('default/pacs', 0, NULL, 1, 'it does not answer', 0)"))
        study = dict.fromkeys(("patient_name", "patient_id", "issuer", "born", "taken_on", "urgent"), "")
        study |= {"taken_at": 0, "findings": 0, "withheld": False}
        studies = [study | {"job_id": 1, "patient_key": "known"}, study | {"job_id": 2, "patient_key": None}]
        connection.execute(Table("studies", MetaData(), autoload_with=connection).insert(), studies)
        event = {"at": 0, "user": "ann", "address": "", "job_id": 1}
        events = [event | {"action": "withdrew it: Müller asked"}, event | {"action": "viewed it"}]
        connection.execute(Table("events", MetaData(), autoload_with=connection).insert(), events)

    ledger.migrate(settings)

    first, second = job_record(ledger, 1), job_record(ledger, 2)
    assert (in_english(*first.job.reasons), second.job.reasons, second.deliveries[0].reasons) == (words, (), ())
    assert (in_english(first.job.doubt), first.job.doubted_by) == ("the EHR's", "default/fhir")
    assert (in_english(second.job.doubt), second.job.doubted_by) == ("the node's", None)
    assert in_english(destination_problems(ledger)["default/pacs"]) == "it does not answer"
    assert outbox.has_damaged(ledger)
    assert second.deliveries[0].withdrawal_kind == outbox.REJECTION
    assert [event.redacted_action for event in latest_events(ledger)] == [None, "withdrew it"]


def test_an_old_reassignment_is_linked_and_an_old_dicom_file_is_known_by_its_content(ledger, settings):
    make_old(ledger, settings, "0003")
    words = "withdrawn by a person: its image is another patient's, and is now job 2"
    add_as_first_schema(ledger, 1, "UNIT", site="default", state="WITHDRAWN", reason=words)
    add_as_first_schema(ledger, 2, "UNIT", site="default", fingerprint="a" * 64)

    ledger.migrate(settings)

    links = [(job.reassigned_from_id, job.content_sha256) for job in latest_jobs(ledger)]
    assert links == [(1, "a" * 64), (None, None)]


def test_without_a_recorded_routing_the_settings_give_an_old_job_its_site(ledger, settings):
    make_old(ledger)
    add_as_first_schema(ledger, 1, "NORTH_OPG")
    ledger.migrate(settings)
    assert job_record(ledger, 1).job.site == "south"


def test_racing_listeners_add_a_job_once_and_racing_workers_claim_it_once(ledger, settings):
    ledger.migrate(settings)
    with ThreadPoolExecutor(8) as pool:
        added = list(pool.map(lambda number: add(ledger, number // 4).id, range(120)))
        claimed = [job.id for job in pool.map(lambda _: jobs.claim(ledger, State.RECEIVED), range(60)) if job]
    assert len(claimed) == 30
    assert set(claimed) == set(added)


def test_a_database_that_cannot_be_opened_is_a_passing_fault(tmp_path):
    ledger = Ledger(tmp_path)  # a folder, which SQLite cannot open
    with pytest.raises(TransientError, match="the ledger cannot be used"):
        latest_jobs(ledger)


@pytest.mark.parametrize("revision", ["0001", "0003"])
def test_an_old_ledger_is_copied_in_its_own_schema_and_read_without_an_upgrade(ledger, settings, tmp_path, revision):
    make_old(ledger, settings, revision)
    add_as_first_schema(ledger, 1, "UNIT", "default/pacs", site="default", reason="as it was")
    copy = Ledger(tmp_path / "copy.sqlite")

    copy_as_it_is(ledger, copy)

    for old in (ledger, copy):
        (job,) = latest_jobs(up_to_date_view(old, settings))
        assert (in_english(*job.reasons), job.stated_header) == ("as it was", None)
        assert old.all(select(text("version_num FROM alembic_version"))) == [revision]


def test_sqlite_checkpoints_only_while_nobody_can_write_and_its_log_stays_small(tmp_path, settings, monkeypatch):
    path = tmp_path / "ledger.sqlite"
    ledger = Ledger(path)
    ledger.migrate(settings)
    connect = sqlite3.connect
    rival = connect(path, timeout=0, isolation_level=None)
    locked = []

    class Watched(sqlite3.Connection):
        def execute(self, statement):
            if "wal_checkpoint" in statement:
                with pytest.raises(sqlite3.OperationalError, match="locked"):
                    rival.execute("BEGIN IMMEDIATE")
                locked.append(True)
            return super().execute(statement)

    monkeypatch.setattr(sqlite3, "connect", lambda *given, **options: connect(*given, **options, factory=Watched))
    for number in range(20):
        ledger.change(ledger.insert_new(Organisation, site=str(number), name="x" * 1_000_000))

    assert 3 <= len(locked) <= 6
    assert path.with_name("ledger.sqlite-wal").stat().st_size < 6_000_000
    with ledger.read() as session:
        assert session.scalar(text("PRAGMA wal_autocheckpoint")) == 0


def test_an_image_made_just_before_a_backup_may_have_been_lost_however_late_it_comes_again(tmp_path):
    day_s = 24 * 3600
    ledger = Ledger(tmp_path / "ledger.sqlite", clock=lambda: 11 * day_s)
    ledger.migrate(Settings())
    with ledger.write() as session:
        restores.record(ledger, session, backed_up_at=10 * day_s)
    ledger.now = lambda: 400 * day_s
    with ledger.read() as session:
        verdicts = [restores.may_have_been_lost(ledger, session, made_at) for made_at in (10 * day_s - 5, 8 * day_s)]
    assert verdicts == [True, False]


@pytest.mark.slow
class TestPostgresql:
    def run(self, url, *statements):
        with Ledger(url).engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
            for statement in statements:
                connection.execute(text(statement))

    def test_a_user_who_does_not_own_the_database_is_told_so(self, postgresql, settings):
        self.run(postgresql, "CREATE USER guest", "CREATE DATABASE lent", "GRANT ALL ON DATABASE lent TO guest")
        ledger = Ledger(postgresql.replace("opgnode@", "guest@").removesuffix("postgres") + "lent")
        with pytest.raises(OperatorError, match=r"permission denied for schema public.*OWNER TO"):
            ledger.migrate(settings)

    def test_a_scrub_that_waits_for_a_writer_lets_that_writer_read(self, postgresql, settings):
        self.run(postgresql, "CREATE DATABASE scrubbed")
        ledger = Ledger(postgresql.removesuffix("postgres") + "scrubbed")
        ledger.migrate(settings)
        waiting = select(text("pid")).select_from(text("pg_locks")).where(text("NOT granted"))
        with ThreadPoolExecutor() as pool:
            with ledger.write() as session:
                session.execute(text("SELECT id FROM jobs FOR UPDATE"))
                scrub = pool.submit(ledger.scrub)
                wait_for(lambda: ledger.all(waiting))
                assert pool.submit(latest_jobs, ledger).result(timeout=30) == []
            scrub.result()

    def test_of_several_hosts_the_one_that_answers_is_used(self, postgresql):
        several = postgresql.replace("@", f":pass/word,1@127.0.0.1:{free_port()},")
        assert Ledger(several).first(select(1)) == 1

    def test_a_server_that_has_become_read_only_is_an_outage_until_it_takes_writes_again(self, postgresql, settings):
        self.run(postgresql, "CREATE DATABASE demoted")
        ledger = Ledger(postgresql.removesuffix("postgres") + "demoted")
        ledger.migrate(settings)
        self.run(postgresql, "ALTER DATABASE demoted SET default_transaction_read_only = on")
        with ledger.write() as session:
            session.execute(text("SET default_transaction_read_only = on"))

        for _ in ("the open connection", "a new one"):
            with pytest.raises(LedgerUnavailable, match="read-only"):
                add(ledger, 1)
        self.run(postgresql, "ALTER DATABASE demoted RESET default_transaction_read_only")

        assert add(ledger, 1).id == 1


def test_a_bad_address_is_named_without_its_password():
    with pytest.raises(OperatorError, match="database_url: expected") as refusal:
        Ledger("postgresql://user:secret@host:port/database")
    assert "secret" not in str(refusal.value)
