"""Look at what the EHR holds, and then file a report on the right chart or take it off the wrong one."""

from contextlib import suppress
from datetime import datetime

from opgnode.delivery.fhir import causes
from opgnode.delivery.fhir.bundle import SealedBundle
from opgnode.delivery.fhir.server import FhirServer
from opgnode.delivery.protocol import NotNeeded, OutgoingFile
from opgnode.patients.charts import Chart, Claim, IdentityInDoubt, choose_chart, needs_correction
from opgnode.patients.identifiers import system_of_sender
from opgnode.patients.person import Person
from opgnode_dicom.errors import Refused
from opgnode_reporting.fhir import ENTERED_IN_ERROR, PatientKey
from opgnode_reporting.fhir.transaction import Identifier, Json

_SIGNED = ("final", "amended", "corrected", "appended")
_SEXES = {"male": "M", "female": "F"}
_DEMOGRAPHICS = ("name", "gender", "birthDate")
_KEYS_THAT_SERVERS_ADD = {"id", "meta", "text"}


def file_report(server: FhirServer, bundle: SealedBundle, file: OutgoingFile) -> None:
    """Send a report to the chart that agrees with it. Raises IdentityInDoubt, NotNeeded or PeerError.

    A receiver that offers no search holds no charts to choose from, and gets the bundle as it was sealed.
    """
    found = server.search("Patient", bundle.patient_identifier.value_search)
    if found is not None:
        filed = _existing(server, bundle, "DiagnosticReport")
        _keep_what_is_newer(bundle, filed, file)
        _fit_to_chart(server, bundle, file, found, filed)
        _retract_other_results(server, bundle, filed)
    server.transact(bundle.entries)


def check_chart(server: FhirServer, bundle: SealedBundle, file: OutgoingFile) -> None:
    """Raise the IdentityInDoubt that `file_report` would, and write nothing. Raises PeerError."""
    found = server.search("Patient", bundle.patient_identifier.value_search)
    if found is not None:
        _fit_to_chart(server, bundle, file, found, _existing(server, bundle, "DiagnosticReport"))


def _fit_to_chart(
    server: FhirServer, bundle: SealedBundle, file: OutgoingFile, found: list[Json], filed: Json | None
) -> None:
    """Make the bundle refer to the chart that agrees with it. `found` are the patients with its ID."""
    patients = _by_reference([*found, *_further_candidates(server, file.person, filed)])
    claim = _claim(bundle.patient_identifier, file)
    chart = choose_chart(claim, [_chart(reference, patient) for reference, patient in patients.items()])
    _fit_study(server, bundle, chart, confirmed=file.confirmed)
    patient_entry = bundle.entry("Patient")
    if chart and patient_entry and needs_correction(chart, claim):
        _correct_patient(bundle, patients[chart.reference])
    elif chart:
        bundle.file_under(chart.reference)
    elif not patient_entry:
        raise IdentityInDoubt(causes.MAY_NOT_CREATE())
    elif found:  # a server that ignores case would take another patient for this one
        del patient_entry["request"]["ifNoneExist"]


def find_chart(server: FhirServer, identifier: Identifier, file: OutgoingFile) -> str:
    """Return the reference of the existing chart that agrees with an image. Raises IdentityInDoubt or PeerError."""
    found = server.search("Patient", identifier.value_search) or []
    with suppress(Refused):  # large EHRs refuse a search by birth date alone
        found += _further_candidates(server, file.person, None)
    charts = [_chart(reference, patient) for reference, patient in _by_reference(found).items()]
    chart = choose_chart(_claim(identifier, file), charts)
    if chart is None:
        raise IdentityInDoubt(causes.UNKNOWN_PATIENT())
    return chart.reference


def charts_with(server: FhirServer, patient_id: str) -> list[Chart] | None:
    """Return the charts that have exactly this ID in any system, or None if patients cannot be searched for."""
    found = server.search("Patient", Identifier("", patient_id).value_search)
    if found is None:
        return None
    charts = [_chart(reference, patient) for reference, patient in _by_reference(found).items()]
    return [chart for chart in charts if chart.systems_of(patient_id)]


def _claim(identifier: Identifier, file: OutgoingFile) -> Claim:
    return Claim(
        key=PatientKey(identifier.system, identifier.value),
        person=file.person,
        former_system=system_of_sender(file.sender) if file.sender else "",
        confirmed=file.confirmed,
        corrected_from=file.corrected_from,
    )


def retract(server: FhirServer, bundle: SealedBundle) -> None:
    """Mark a filed report as entered in error, on whichever chart it is. Raises NotNeeded or PeerError."""
    identifier = bundle.identifier("DiagnosticReport")
    found = server.search("DiagnosticReport", identifier.search)
    if found is not None:
        filed = _with_identifier(found, identifier)
        chart = _subject(filed or _filed_without_report(server, bundle))
        study = _existing(server, bundle, "ImagingStudy")
        if study and _is_our_study(study, bundle) and _subject(study) == chart:
            bundle.overwrite("ImagingStudy", study)
            bundle.resource("ImagingStudy")["status"] = ENTERED_IN_ERROR
        else:
            bundle.leave_out_study()
        bundle.file_under(chart)
        _retract_other_results(server, bundle, filed)
    server.transact(bundle.entries)


def leave_out_unfiled_retractions(server: FhirServer, bundle: SealedBundle) -> list[Json]:
    """Take out each retracted Observation that the EHR does not hold, and return those that it does hold.

    One that it never got would show what a withheld draft said.
    """
    held = []
    for entry in list(bundle.entries):
        resource = entry["resource"]
        if resource["resourceType"] == "Observation" and resource["status"] == ENTERED_IN_ERROR:
            identifier = Identifier(**resource["identifier"][0])
            found = server.search("Observation", identifier.search)
            if observation := _with_identifier(found or [], identifier):
                held.append(observation)
            elif found is not None:
                bundle.entries.remove(entry)
    return held


def _filed_without_report(server: FhirServer, bundle: SealedBundle) -> Json:
    """Return an Observation that the EHR kept of a transaction whose report it refused. Raises NotNeeded if none."""
    held = leave_out_unfiled_retractions(server, bundle)
    if not held:
        raise NotNeeded(causes.NEVER_FILED())
    return held[0]


def _retract_other_results(server: FhirServer, bundle: SealedBundle, filed: Json | None) -> None:
    """Retract each Observation of the filed report that the bundle does not know of.

    The node may have lost the revision that it came from, or may have been restored from an older backup.
    """
    results = filed.get("result", []) if filed else []
    ids = [_relative(result).removeprefix("Observation/") for result in results]
    if not ids:
        return
    key = bundle.identifier("DiagnosticReport").value
    for observation in server.search("Observation", f"_id={','.join(ids)}") or []:
        if any(one.get("value", "").startswith(key) for one in observation.get("identifier", [])):
            bundle.retract_if_absent(observation)


def _keep_what_is_newer(bundle: SealedBundle, filed: Json | None, file: OutgoingFile) -> None:
    """Raise NotNeeded if the EHR's report is newer or is signed, and mark a changed signed report as amended.

    The ledger may have been restored from a backup that is older than the EHR's report.
    """
    if filed is None:
        return
    report = bundle.resource("DiagnosticReport")
    refuse_if_outdated(file, filed.get("status"), filed.get("issued"), report["issued"])
    if filed.get("status") not in _SIGNED:
        return
    if report["status"] not in _SIGNED:
        raise NotNeeded(causes.HAS_SIGNED_REPORT())
    if report.get("conclusion") != filed.get("conclusion"):
        report["status"] = "amended"


def refuse_if_outdated(file: OutgoingFile, filed_status: str | None, filed_issued: str | None, issued: str) -> None:
    """Raise NotNeeded if a restored job's report is older than the filed one, or Refused if that was withdrawn.

    A restored job that is read again has a new time. So any withdrawal counts as later, save the one it corrects.
    """
    if not file.may_be_outdated:
        return
    if filed_status == ENTERED_IN_ERROR:
        if file.corrected_from is None:
            raise Refused(causes.HAS_WITHDRAWN_REPORT)
    elif filed_issued and datetime.fromisoformat(filed_issued) > datetime.fromisoformat(issued):
        raise NotNeeded(causes.HAS_LATER_REPORT())


def _further_candidates(server: FhirServer, person: Person, filed: Json | None) -> list[Json]:
    """Return the patients with the same birth date, and the one on whose chart an earlier revision is."""
    candidates = []
    if person.born:
        candidates += server.search("Patient", f"birthdate={person.born}") or []
    filed_under = server.read(_subject(filed)) if filed else None
    if filed_under:
        candidates.append(filed_under)
    return candidates


def _by_reference(patients: list[Json]) -> dict[str, Json]:
    """Return the patients by their references, without those that were merged into another."""
    current = {}
    for patient in patients:
        was_merged = any(link.get("type") == "replaced-by" for link in patient.get("link", []))
        if patient.get("resourceType") == "Patient" and not was_merged:
            current[f"Patient/{patient['id']}"] = patient
    return current


def _chart(reference: str, patient: Json) -> Chart:
    identifiers = [(item.get("system", ""), item.get("value", "")) for item in patient.get("identifier", [])]
    names = []
    for name in patient.get("name", []):
        parts = [name.get("family", ""), *name.get("given", [])]
        names.append(" ".join(filter(None, parts)) or name.get("text", ""))
    sex = _SEXES.get(patient.get("gender", ""), "")
    return Chart(reference, identifiers, Person.of(names, patient.get("birthDate", ""), sex))


def _correct_patient(bundle: SealedBundle, existing: Json) -> None:
    kept = {key: value for key, value in existing.items() if key not in (*_DEMOGRAPHICS, "text")}
    bundle.resource("Patient").update(kept)
    bundle.overwrite("Patient", existing)


def _fit_study(server: FhirServer, bundle: SealedBundle, chart: Chart | None, *, confirmed: bool) -> None:
    """Make the bundle refer to no ImagingStudy of another patient. Raises IdentityInDoubt.

    A conditional create would refer to any study that has our UID.
    """
    study = _existing(server, bundle, "ImagingStudy")
    if study is None:
        return
    if study.get("status") == ENTERED_IN_ERROR:
        bundle.overwrite("ImagingStudy", study)
    elif chart and _subject(study) == chart.reference:
        return
    elif _is_our_study(study, bundle) and (confirmed or _is_on_a_double(server, study, chart)):
        bundle.overwrite("ImagingStudy", study)
    elif confirmed:
        bundle.leave_out_study()
    else:
        raise IdentityInDoubt(causes.STUDY_ON_OTHER_CHART())


def _is_our_study(study: Json, bundle: SealedBundle) -> bool:
    """Whether it holds nothing but what we wrote for this very image."""
    ours = bundle.resource("ImagingStudy")
    return study.keys() - _KEYS_THAT_SERVERS_ADD <= ours.keys() and _images_in(study) == _images_in(ours)


def _images_in(study: Json) -> list[str]:
    return [instance.get("uid") for series in study.get("series", []) for instance in series.get("instance", [{}])]


def _is_on_a_double(server: FhirServer, study: Json, chart: Chart | None) -> bool:
    """Whether its subject is a second chart that we once made for the same patient."""
    patient = server.read(_subject(study))
    if patient is None or chart is None:
        return False
    other = _chart(_subject(study), patient)
    return other.is_ours and not other.person.disagreements(chart.person)


def _existing(server: FhirServer, bundle: SealedBundle, resource_type: str) -> Json | None:
    identifier = bundle.identifier(resource_type)
    return _with_identifier(server.search(resource_type, identifier.search) or [], identifier)


def _with_identifier(resources: list[Json], identifier: Identifier) -> Json | None:
    """Return the resource that has exactly this identifier. Servers differ in how exactly they match."""
    for resource in resources:
        if any((item.get("system"), item.get("value")) == identifier for item in resource.get("identifier", [])):
            return resource
    return None


def _subject(resource: Json) -> str:
    return _relative(resource.get("subject", {}))


def _relative(reference: Json) -> str:
    """Return a reference as `Type/ID`, however the server writes it."""
    url = str(reference.get("reference", ""))
    return "/".join(url.partition("/_history")[0].split("/")[-2:])
