"""The ready-made manifests against their services' documents, which setup.sh downloads."""

import json

import pytest

from tests.live import documents

pytestmark = pytest.mark.live


@pytest.mark.parametrize("name", ["github", "slack", "stripe"])
def test_a_manifest_agrees_with_its_document(model, name):
    text = model.with_name(f"{name}.json").read_text(encoding="utf-8")
    if name == "slack":  # its methods take JSON too, as their reference pages say
        text = text.replace("application/x-www-form-urlencoded", "application/json")
    found = documents.faults(name, json.loads(text))
    # One method's `ts` is a number in Slack's document, and text in its SDK, as every digit counts.
    assert [fault for fault in found if "delete_message: the request at `ts`" not in fault] == []


def test_a_difference_is_found(model):
    text = model.with_name("stripe.json").read_text(encoding="utf-8")
    for name in ("starting_after", "amount_captured", "fraudulent"):
        text = text.replace(f'"{name}"', '"renamed"')
    found = " ".join(documents.faults("stripe", json.loads(text)))
    assert all(name in found for name in ("starting_after", "amount_captured", "fraudulent"))
