"""Drives every route of the API through the official Python SDK, of version 1 or 2."""

import sys
import time
from datetime import UTC, datetime, timedelta
from typing import Any

import svix
from svix import api, models
from svix.api.message import message_in_raw
from svix.exceptions import HttpError, HTTPValidationError

major, server, token, receiver = sys.argv[1:]
assert svix.__version__.startswith(major + "."), svix.__version__
options = api.SvixOptions(server_url=server, timeout=90, retry_schedule=[])
client = api.Svix(token, options)
with_content = api.MessageGetOptions(with_content=True)
an_hour_ago = datetime.now(UTC) - timedelta(hours=1)


def renamed(owner, in_version_1, in_version_2):
    return getattr(owner, in_version_1 if major == "1" else in_version_2)


def status_of(call):
    try:
        call()
    except (HttpError, HTTPValidationError) as error:
        return error.status_code
    raise AssertionError("the call has succeeded")


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def applications():
    apps = client.application
    acme = models.ApplicationIn(name="Acme", uid="acme", metadata={"plan": "pro"})
    assert apps.create(acme).id == "acme"
    assert status_of(lambda: apps.create(acme)) == 409
    assert apps.get_or_create(acme).metadata == {"plan": "pro"}
    other = apps.create(models.ApplicationIn(name="Other"))
    assert other.id.startswith("app_") and other.uid is None
    replace = renamed(apps, "update", "upsert")
    assert replace("new", models.ApplicationIn(name="New")).uid == "new"
    assert apps.patch("acme", models.ApplicationPatch(name="Inc")).name == "Inc"
    assert apps.get("acme").metadata == {"plan": "pro"}
    first = apps.list(api.ApplicationListOptions(limit=2))
    rest = apps.list(api.ApplicationListOptions(iterator=first.iterator))
    assert [app.id for app in first.data + rest.data] == ["acme", other.id, "new"]
    assert (first.done, rest.done) == (False, True)
    apps.delete("new")
    assert status_of(lambda: apps.get("new")) == 404


def event_types():
    types = client.event_type
    schemas = {"1": {"type": "object", "examples": [{"total": 5}]}}
    paid = models.EventTypeIn(name="invoice.paid", description="Paid", schemas=schemas)
    assert types.create(paid).schemas == schemas
    replacement = renamed(models, "EventTypeUpdate", "EventTypeUpsertIn")
    renamed(types, "update", "upsert")("old", replacement(description="Old"))
    assert types.patch("old", models.EventTypePatch(deprecated=True)).deprecated
    types.delete("old")
    assert types.get("old").archived
    assert [one.name for one in types.list().data] == ["invoice.paid"]
    types.delete("old", api.EventTypeDeleteOptions(expunge=True))
    assert status_of(lambda: types.get("old")) == 404


def endpoints():
    ends = client.endpoint
    types = "filter_types" if major == "1" else "event_types"
    fields: dict[str, Any] = {
        "url": receiver + "/fails",
        "uid": "main",
        types: ["invoice.paid"],
    }
    made = ends.create("acme", models.EndpointIn(**fields, channels=["eu"]))
    assert getattr(ends.get("acme", "main"), types) == ["invoice.paid"]
    replacement = renamed(models, "EndpointUpdate", "EndpointUpsertIn")
    replaced = renamed(ends, "update", "upsert")("acme", made.id, replacement(**fields))
    assert (made.channels, replaced.channels) == (["eu"], None)
    patched = ends.patch("acme", "main", models.EndpointPatch(throttle_rate=500))
    assert (patched.throttle_rate, patched.uid) == (500, "main")
    assert status_of(lambda: ends.create("acme", models.EndpointIn(url="x"))) == 422

    spare = ends.create("acme", models.EndpointIn(url=receiver))
    assert [one.id for one in ends.list("acme").data] == [spare.id, made.id]
    ends.delete("acme", spare.id)

    key = "whsec_" + "A" * 100
    ends.rotate_secret("acme", "main", models.EndpointSecretRotateIn(key=key))
    assert ends.get_secret("acme", "main").key == key
    headers = models.EndpointHeadersIn(headers={"x-a": "1", "x-b": "2"})
    renamed(ends, "update_headers", "set_headers")("acme", "main", headers)
    changes = models.EndpointHeadersPatchIn(
        headers={"x-c": "3"}, delete_headers=["x-a"]
    )
    ends.patch_headers("acme", "main", changes)
    assert ends.get_headers("acme", "main").sensitive == ["x-b", "x-c"]


def messages():
    ends, attempts = client.endpoint, client.message_attempt
    new = models.MessageIn(event_type="invoice.paid", event_id="e1", payload={"n": 1})
    made = client.message.create("acme", new)
    assert status_of(lambda: client.message.create("acme", new)) == 409
    assert client.message.get("acme", "e1", with_content).payload == {"n": 1}
    recent = api.MessageListOptions(after=an_hour_ago, event_types=["invoice.paid"])
    assert [one.id for one in client.message.list("acme", recent).data] == [made.id]

    wait_for(lambda: ends.get_stats("acme", "main").fail == 1)
    [failed] = attempts.list_by_endpoint("acme", "main").data
    assert (failed.status, failed.response_status_code) == (2, 500)
    assert attempts.get("acme", made.id, failed.id).response == "not now"
    assert attempts.list_attempted_messages("acme", "main").data[0].status == 2

    ends.patch("acme", "main", models.EndpointPatch(url=receiver + "/works"))
    recovery = ends.recover("acme", "main", models.RecoverIn(since=an_hour_ago))
    assert recovery.task == "endpoint.recover"
    wait_for(lambda: ends.get_stats("acme", "main").success == 1)
    attempts.resend("acme", made.id, "main")
    wait_for(lambda: len(attempts.list_by_msg("acme", made.id).data) == 3)
    latest = attempts.list_by_msg("acme", made.id).data[0]
    assert (latest.status, latest.trigger_type) == (0, 1)
    assert attempts.list_attempted_destinations("acme", made.id).data[0].uid == "main"

    example = models.EventExampleIn(event_type="invoice.paid")
    assert ends.send_example("acme", "main", example).payload == {"total": 5}
    client.message.expunge_content("acme", made.id)
    assert client.message.get("acme", made.id, with_content).payload == {
        "expired": True
    }


def later_message() -> None:
    later = datetime.now(UTC) + timedelta(hours=1)
    new = models.MessageIn(
        event_type="invoice.paid", payload={}, tags=["later"], deliver_at=later
    )
    made = client.message.create("acme", new)
    [found] = client.message.list("acme", api.MessageListOptions(tag="later")).data
    assert (found.id, found.tags, found.deliver_at) == (made.id, ["later"], later)


def raw_message():
    client.application.create(models.ApplicationIn(name="Raw", uid="raw"))
    client.endpoint.create("raw", models.EndpointIn(url=receiver + "/raw"))
    client.message.create("raw", message_in_raw("e", "<a  b='c'/>", "text/xml"))


def portal_access():
    access = client.authentication.app_portal_access("acme", models.AppPortalAccessIn())
    assert access.url == f"{server}/portal#token={access.token}"
    tenant = api.Svix(access.token, options)
    assert len(tenant.endpoint.list("acme").data) == 1
    client.authentication.expire_all("acme", models.ApplicationTokenExpireIn())
    assert status_of(lambda: tenant.endpoint.list("acme")) == 401


client.health.get()
applications()
event_types()
endpoints()
messages()
later_message()
portal_access()
raw_message()
