// An OpenID Connect provider for tests. Usage: node server.js PORT CONSOLE_URL
// Any password logs anybody in. The login "ada+north+it" is ada, in the groups north and it.
// Like Authelia, it gives the profile only at the UserInfo endpoint. Like CAS, it signs with a long, private header.
import { generateKeyPairSync, sign } from "node:crypto";
import Provider from "oidc-provider";

const [port, consoleUrl] = process.argv.slice(2);
const { privateKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
const PROFILES = {
  nameless: { preferred_username: undefined, name: undefined },
  numbered: { groups: 5 },
  ungrouped: { groups: undefined },
};

function findAccount(_, login) {
  const [name, ...groups] = login.split("+");
  const profile = { preferred_username: name, name: `Dr^${name}`, groups, ...PROFILES[name] };
  return { accountId: login, claims: () => ({ sub: login, ...profile }) };
}

function withPrivateHeader(token) {
  const [header, payload] = token.split(".");
  const fields = { ...JSON.parse(Buffer.from(header, "base64url")), client_id: "opgnode", chain: "x".repeat(3000) };
  const signed = `${Buffer.from(JSON.stringify(fields)).toString("base64url")}.${payload}`;
  return `${signed}.${sign("sha256", Buffer.from(signed), privateKey).toString("base64url")}`;
}

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: "opgnode", client_secret: "a s+cret", redirect_uris: [`${consoleUrl}/api/sign-on/return`] }],
  claims: { profile: ["name", "preferred_username", "groups"] },
  jwks: { keys: [privateKey.export({ format: "jwk" })] },
  findAccount,
});
provider.use(async (context, next) => {
  await next();
  if (context.body?.id_token) context.body.id_token = withPrivateHeader(context.body.id_token);
});
provider.listen(Number(port), "127.0.0.1");
