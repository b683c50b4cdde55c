"""An EHR with a FHIR R4 interface: `filing` decides what is sent, and `server` speaks to it."""
