// The login form.

import { get, post } from "./api.js";
import { create, find, h, render } from "./dom.js";
import { t } from "./language.js";
import { createForm, input, note } from "./widgets.js";

/**
 * Show the form in `root`, and call `onLogin` once the node has accepted it.
 * @param {HTMLElement} root
 * @param {() => Promise<void>} onLogin
 */
export async function showLoginPage(root, onLogin) {
  const signOn = create("p");
  const form = createForm(
    ({ name, password }) => post("/api/login", { name, password }).then(onLogin),
    h("h1", {}, "opgnode"),
    input(t("Name"), "name", { required: true, autocomplete: "username", autocapitalize: "none" }),
    input(t("Password"), "password", { type: "password", required: true, autocomplete: "current-password" }),
    h("button", { class: "primary" }, t("Log in")),
    signOn,
    note(t("No account? Whoever runs the node makes one with:"), " ", h("code", {}, "opgnode users add")),
  );
  render(root, h("div", { class: "login" }, form));
  find("input", form).focus();
  if (await get("/api/sign-on")) render(signOn, h("a", { href: "./api/sign-on/start" }, t("Use single sign-on")));
}
