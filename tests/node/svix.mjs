// Drives every route of the API through the official JavaScript SDK.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { messageInRaw, Svix } from "svix";

const [serverUrl, token, receiver] = process.argv.slice(2);
const options = { serverUrl, numRetries: 0 };
const client = new Svix(token, options);
const { application, authentication, endpoint, eventType, message, messageAttempt } = client;
const anHourAgo = new Date(Date.now() - 3_600_000);

/** @param {() => Promise<boolean>} condition */
async function waitFor(condition) {
  const deadline = Date.now() + 90_000;
  while (!(await condition())) {
    assert.ok(Date.now() < deadline);
    await setTimeout(20);
  }
}

await client.health.get();

await application.create({ name: "Acme", uid: "acme" });
assert.equal((await application.getOrCreate({ name: "Again", uid: "acme" })).name, "Acme");
await application.upsert("org:a b", { name: "Odd" });
await application.patch("org:a b", { metadata: { plan: "pro" } });
assert.deepEqual((await application.get("org:a b")).metadata, { plan: "pro" });
await application.delete("org:a b");
assert.deepEqual((await application.list()).data.map((app) => app.id), ["acme"]);

const schemas = { 1: { type: "object", examples: [{ total: 5 }] } };
await eventType.create({ name: "invoice.paid", description: "Paid", schemas });
await eventType.upsert("old", { description: "Old" });
await eventType.patch("old", { groupName: "Legacy" });
await eventType.delete("old");
assert.equal((await eventType.get("old")).groupName, "Legacy");
assert.deepEqual((await eventType.list({ withContent: true })).data.map((type) => type.schemas), [schemas]);

const spare = await endpoint.create("acme", { url: receiver });
await endpoint.delete("acme", spare.id);
await endpoint.upsert("acme", "main", { url: `${receiver}/fails`, description: "Main", channels: ["eu"] });
await endpoint.patch("acme", "main", { channels: null });
const main = await endpoint.get("acme", "main");
assert.deepEqual([main.description, main.channels], ["Main", null]);
assert.equal((await endpoint.list("acme")).data.length, 1);
await assert.rejects(endpoint.get("acme", spare.id), { code: 404 });
const key = `whsec_${"A".repeat(100)}`;
assert.equal((await endpoint.rotateSecret("acme", "main", { key, gracePeriodSeconds: 0 })).key, key);
assert.equal((await endpoint.getSecret("acme", "main")).key, key);
await endpoint.setHeaders("acme", "main", { headers: { "x-a": "1", "x-b": "2" } });
await endpoint.patchHeaders("acme", "main", { headers: { "x-c": "3" }, deleteHeaders: ["x-a"] });
assert.deepEqual((await endpoint.getHeaders("acme", "main")).sensitive, ["x-b", "x-c"]);

const made = await message.create("acme", { eventType: "invoice.paid", payload: { n: 1 } });
assert.deepEqual((await message.get("acme", made.id, { withContent: true })).payload, { n: 1 });
assert.equal((await message.list("acme", { after: anHourAgo, eventTypes: ["a", "invoice.paid"] })).data.length, 1);

await waitFor(async () => (await endpoint.getStats("acme", "main")).fail === 1);
const [failed] = (await messageAttempt.listByEndpoint("acme", "main", { status: 2, statusCodeClass: 500 })).data;
assert.equal((await messageAttempt.get("acme", made.id, failed.id)).response, "not now");
assert.equal((await messageAttempt.listAttemptedMessages("acme", "main")).data[0].statusText, "fail");
await endpoint.patch("acme", "main", { url: `${receiver}/works` });
await endpoint.recover("acme", "main", { since: anHourAgo, until: new Date() });
await waitFor(async () => (await messageAttempt.listAttemptedDestinations("acme", made.id)).data[0].status === 0);
await messageAttempt.resend("acme", made.id, "main");
await waitFor(async () => (await messageAttempt.listByMsg("acme", made.id)).data.length === 3);
assert.deepEqual((await endpoint.sendExample("acme", "main", { eventType: "invoice.paid" })).payload, { total: 5 });
await message.expungeContent("acme", made.id);

const access = await authentication.appPortalAccess("acme", { readOnly: true, expiry: 3600 });
const tenant = new Svix(access.token, options);
await assert.rejects(tenant.endpoint.getSecret("acme", "main"), { code: 403 });
await authentication.expireAll("acme", {});
await assert.rejects(tenant.endpoint.list("acme"), { code: 401 });

const deliverAt = new Date(Date.now() + 3_600_000);
await message.create("acme", { eventType: "invoice.paid", payload: {}, deliverAt, tags: ["later"] });
const tagged = (await messageAttempt.listAttemptedMessages("acme", "main", { tag: "later" })).data;
assert.deepEqual(tagged.map((one) => [one.tags, one.deliverAt, one.nextAttempt]), [[["later"], deliverAt, deliverAt]]);

await application.create({ name: "Raw", uid: "raw" });
await endpoint.create("raw", { url: `${receiver}/raw` });
await message.create("raw", messageInRaw("e", "<a  b='c'/>", "text/xml"));
