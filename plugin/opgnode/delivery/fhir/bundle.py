"""A sealed transaction, and the few changes that fit it to what the EHR already holds."""

import json
import uuid

from opgnode_reporting.fhir import ENTERED_IN_ERROR
from opgnode_reporting.fhir.transaction import Identifier, Json


class SealedBundle:
    """The entries of a `fhir.json`. References, statuses and attachments change, never what the report says."""

    def __init__(self, content: bytes) -> None:
        self.entries: list[Json] = json.loads(content)["entry"]

    def entry(self, resource_type: str) -> Json | None:
        """The first entry of that type, if there is one."""
        return next((entry for entry in self.entries if entry["resource"]["resourceType"] == resource_type), None)

    def resource(self, resource_type: str) -> Json:
        """The first resource of a type that the bundle has."""
        entry = self.entry(resource_type)
        assert entry
        resource: Json = entry["resource"]
        return resource

    def identifier(self, resource_type: str) -> Identifier:
        """What the first resource of that type is found by."""
        return Identifier(**self.resource(resource_type)["identifier"][0])

    @property
    def patient_identifier(self) -> Identifier:
        """The identifier in its Patient or, where patients are not to be created, in its conditional reference."""
        if self.entry("Patient"):
            return self.identifier("Patient")
        reference = self.resource("DiagnosticReport")["subject"]["reference"]
        return Identifier.from_search(reference.removeprefix("Patient?"))

    def file_under(self, reference: str) -> None:
        """Make an existing patient the subject of everything."""
        self.remove("Patient")
        for entry in self.entries:
            if "subject" in entry["resource"]:
                entry["resource"]["subject"] = {"reference": reference}

    def leave_out_study(self) -> None:
        """Refer to no ImagingStudy."""
        self.remove("ImagingStudy")
        for entry in self.entries:
            entry["resource"].pop("imagingStudy", None)
            entry["resource"].pop("derivedFrom", None)

    @property
    def has_pdf(self) -> bool:
        """Whether the report has its PDF, which is attached after the text."""
        return len(self.resource("DiagnosticReport").get("presentedForm", [])) > 1

    def leave_out_pdf(self) -> None:
        """Attach only the text."""
        del self.resource("DiagnosticReport")["presentedForm"][1:]

    def retract_if_absent(self, observation: Json) -> None:
        """Mark an Observation that the EHR holds as entered in error, unless an entry replaces it."""
        identifiers = observation.get("identifier", [])
        held = {(identifier.get("system"), identifier.get("value")) for identifier in identifiers}
        if any(Identifier(**entry["resource"]["identifier"][0]) in held for entry in self.entries):
            return
        self.entries.insert(
            -1,
            {
                "fullUrl": uuid.uuid4().urn,
                "resource": observation | {"status": ENTERED_IN_ERROR},
                "request": {"method": "PUT", "url": f"Observation/{observation['id']}"},
            },
        )

    def overwrite(self, resource_type: str, existing: Json) -> None:
        """Have the first entry of that type replace an existing resource, where it would have left it alone."""
        entry = self.entry(resource_type)
        assert entry
        entry["resource"]["id"] = existing["id"]
        entry["request"] = {"method": "PUT", "url": f"{resource_type}/{existing['id']}"}

    def remove(self, resource_type: str) -> None:
        """Take out every entry of that type."""
        self.entries = [entry for entry in self.entries if entry["resource"]["resourceType"] != resource_type]
