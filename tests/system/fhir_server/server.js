// A FHIR R4 server for tests: Medplum's validator, router and in-memory store. Usage: node server.js PORT
// Under /atomic it runs transactions as Medplum does with `transaction-bundles` on: whole or not at all, and only small
// ones. Elsewhere it runs them as batches. Under /documents it takes nothing but a DocumentReference, as large EHRs do.
// Under /oracle it also keeps to what Oracle Health's manual says of documents (cerner/fhir.cerner.com, May 2024).
// POST /clear empties it.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import * as core from "@medplum/core";
import { readJson } from "@medplum/definitions";
import { FhirRouter, MemoryRepository } from "@medplum/fhir-router";

core.indexStructureDefinitionBundle(readJson("fhir/r4/profiles-types.json"));
core.indexStructureDefinitionBundle(readJson("fhir/r4/profiles-resources.json"));
core.indexSearchParameterBundle(readJson("fhir/r4/search-parameters.json"));

const router = new FhirRouter();
const store = new MemoryRepository();

const DOCUMENTS_ONLY = {
  resourceType: "CapabilityStatement",
  rest: [{ resource: [{ type: "DocumentReference", interaction: [{ code: "create" }, { code: "update" }] }] }],
};

const OWN_FIELDS = ["resourceType", "id", "status", "docStatus", "type", "subject", "content", "context"];

/** Returns what Oracle Health keeps of a document, or throws why it refuses it. */
function asOracleKeepsIt(document, { method, headers }) {
  const { attachment } = document.content[0];
  const { start, end } = document.context?.period ?? {};
  const people = [...(document.author ?? []), document.authenticator].filter(Boolean);
  const rules = {
    "one content": document.content.length === 1,
    "data, of a known type": attachment.data && /^(application\/pdf|text\/\w+;charset=utf-8)$/.test(attachment.contentType),
    "the period's end": end,
    "a time in every date": [start, end, attachment.creation].every((date) => !date || date.includes("T")),
    "Practitioner references": people.every((person) => person.reference?.startsWith("Practitioner/")),
    "If-Match": method !== "PUT" || headers["if-match"],
  };
  const broken = Object.keys(rules).find((rule) => !rules[rule]);
  if (broken) throw new core.OperationOutcomeError(core.badRequest(`A document needs ${broken}`));
  const kept = Object.fromEntries(Object.entries(document).filter(([name]) => OWN_FIELDS.includes(name)));
  return { ...kept, content: [{ attachment: { ...attachment, data: undefined, url: "Binary/1" } }] };
}

const isWriteToOracle = (request) => request.url.startsWith("/oracle") && request.method !== "GET";

async function answer(request) {
  const payload = await text(request);
  if (request.url === "/clear") return store.clear() ?? [core.allOk];
  if (/^\/(documents|oracle)\/metadata$/.test(request.url)) return [core.allOk, DOCUMENTS_ONLY];
  if (payload && /^\/(documents|oracle)(?!\/DocumentReference)/.test(request.url)) return [core.forbidden];
  let body = payload ? JSON.parse(payload) : undefined;
  const resources = [body, ...(body?.entry ?? []).map((entry) => entry.resource)];
  resources.filter(Boolean).forEach((resource) => core.validateResource(resource));
  if (isWriteToOracle(request)) body = asOracleKeepsIt(body, request);
  const { method, headers } = request;
  const path = request.url.replace(/^\/(atomic|documents|oracle)\/?/, "/");
  // FHIR allows a bare ID here, and Oracle Health's manual knows no other form. The in-memory store needs the type.
  const url = path.replace(/\bpatient=(?!Patient)/, "patient=Patient/");
  const config = { transactions: request.url.startsWith("/atomic") };
  const before = config.transactions && body && structuredClone([store.resources, store.history]);
  const result = await router.handleRequest({ method, url, headers, body, config, pathname: "", params: {}, query: {} }, store);
  if (before && !core.isOk(result[0])) [store.resources, store.history] = before;
  return result;
}

createServer(async (request, response) => {
  const [outcome, resource] = await answer(request).catch((error) => [core.normalizeOperationOutcome(error)]);
  response.writeHead(core.getStatus(outcome), { "Content-Type": "application/fhir+json" });
  response.end(isWriteToOracle(request) && core.isOk(outcome) ? "" : JSON.stringify(resource ?? outcome));
}).listen(Number(process.argv[2]), "127.0.0.1");
