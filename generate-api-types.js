// Turn the console's OpenAPI document into TypeScript types, which tsconfig.json names "#openapi".
// LINT_PYTHON is an interpreter that can import opgnode.

import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import openapiTS, { astToString } from "openapi-typescript";

const TYPES_FILE = "node_modules/.cache/opgnode/openapi.d.ts";
const PRINT_DOCUMENT = `
import json
from opgnode.console.app import api_app
print(json.dumps(api_app().openapi()))
`;

const python = process.env.LINT_PYTHON || ".venv/bin/python";
const json = execFileSync(python, ["-c", PRINT_DOCUMENT], { encoding: "utf8" });
const types = await openapiTS(JSON.parse(json));
mkdirSync(dirname(TYPES_FILE), { recursive: true });
writeFileSync(TYPES_FILE, astToString(types));
