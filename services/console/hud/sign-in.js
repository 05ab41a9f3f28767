// Signing in: through the company's provider, or with a token.

import { askToSignIn, Refusal, redeem, signIn } from "./api.js";
import { h, submitted } from "./dom.js";
import { why } from "./problems.js";
import { brand } from "./shell.js";

const OWN_ADDRESS = `${location.origin}/`;

async function leaveForProvider() {
  const { url, state, verifier } = await askToSignIn("/browser", { redirect_uri: OWN_ADDRESS });
  sessionStorage.setItem("begun", JSON.stringify({ state, verifier, page: location.hash }));
  location.assign(url);
}

/** If the provider has just sent the person back, signs them in, on the page that they had asked for. */
export async function returnFromProvider() {
  const answer = new URLSearchParams(location.search);
  if (!answer.has("state")) return;
  const begun = JSON.parse(sessionStorage.getItem("begun") ?? "{}");
  sessionStorage.removeItem("begun");
  history.replaceState(null, "", `/${begun.page ?? ""}`);
  if (answer.get("state") !== begun.state) throw new Refusal("That sign-in was not begun in this tab. Try again.", 403);
  if (!answer.has("code")) throw new Refusal(`The provider refused with ${answer.get("error")}.`, 403);
  const grant = { grant: "code", code: answer.get("code"), verifier: begun.verifier, redirect_uri: OWN_ADDRESS };
  await redeem(grant).catch((error) => {
    throw new Refusal(why(error), 403);
  });
}

/** @type {(problem: string, retry: () => void) => Promise<Element>} */
export async function signInPage(problem, retry) {
  const hasProvider = await askToSignIn("").catch(() => false);
  const onsubmit = submitted(({ token = "" }) => {
    signIn(token.trim());
    retry();
  });
  const onclick = () =>
    leaveForProvider().catch((error) => document.querySelector(".sign-in .problem")?.replaceChildren(why(error)));
  const input = h("input", {
    name: "token",
    type: "password",
    required: true,
    autofocus: !hasProvider,
    autocomplete: "current-password",
    pattern: "\\s*[!-~]+\\s*",
    title: "A token has no spaces or accents",
  });
  const how = hasProvider ? "Or use" : "Sign in with";
  return h(
    "form.card.sign-in",
    { key: "sign-in", onsubmit },
    brand(),
    hasProvider && h("button.primary", { type: "button", autofocus: true, onclick }, "Use single sign-on"),
    h("p.quiet", {}, `${how} a viewer's or an operator's token. It is kept until you close this tab.`),
    h("label.field", {}, "Token", input),
    h("p.problem", { role: "alert" }, problem),
    h(hasProvider ? "button" : "button.primary", { type: "submit" }, "Sign in"),
  );
}
