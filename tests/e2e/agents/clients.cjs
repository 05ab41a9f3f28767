// Sends each text to its URL, with `fetch` or with an `Agent` of its own as SDKs have, and prints a line for each.

const https = require("node:https");
const { text } = require("node:stream/consumers");

const agent = new https.Agent({ keepAlive: true });
const clients = {
  async fetch(url, body) {
    const response = await fetch(url, { method: "POST", body });
    return `${response.status} ${await response.text()}`;
  },
  async agent(url, body) {
    const response = await new Promise((resolve, reject) => {
      https.request(url, { method: "POST", agent }, resolve).on("error", reject).end(body);
    });
    return `${response.statusCode} ${await text(response)}`;
  },
};

(async () => {
  const [client, ...steps] = process.argv.slice(2);
  for (let at = 0; at < steps.length; at += 2) console.log(await clients[client](steps[at], steps[at + 1]));
})();
