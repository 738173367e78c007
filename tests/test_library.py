"""The shipped manifests: their own examples, and what one exchange in an example cannot show."""

from urllib.parse import parse_qsl

import httpx
import pytest

from reach_manifest import Toolbox
from reach_manifest.shipped import shipped_folder
from tests.servers import HANG_UP, Reply

FOLDER = shipped_folder("manifests")
MANIFESTS = sorted(path.stem for path in FOLDER.glob("*.yaml"))
SERVICES = [name for name in MANIFESTS if name not in ("shop", "weather")]  # those are the demo's


@pytest.fixture
def shipped(api, monkeypatch):
    """`shipped("slack")`: that manifest's tools, calling `api`."""
    secrets = "GITHUB_TOKEN SLACK_BOT_TOKEN STRIPE_API_KEY FEISHU_APP_ID FEISHU_APP_SECRET"
    for name in secrets.split():
        monkeypatch.setenv(name, f"made-up-{name}")
    return lambda name: Toolbox.load(FOLDER / f"{name}.yaml", base_url=api.url, approve=True)


def form(request):
    return dict(parse_qsl(request.body.decode()))


@pytest.mark.parametrize("command", [["validate", "--strict"], ["test"]], ids=" ".join)
@pytest.mark.parametrize("name", MANIFESTS)
def test_each_passes(cli, command, name):
    result = cli(*command, FOLDER / f"{name}.yaml")
    assert result.exit_code == 0, result.output


def test_all_load_together(cli):
    apart = [name for file in MANIFESTS for name in Toolbox.load(FOLDER / f"{file}.yaml").tools]
    box = Toolbox.load(FOLDER)
    assert sorted(box.tools) == sorted(apart)
    assert not box.diagnostics
    assert (result := cli("validate", "--strict", FOLDER)).exit_code == 0, result.output


@pytest.mark.parametrize("name", SERVICES)
def test_every_tool_has_whole_examples(name):
    for tool in Toolbox.load(FOLDER / f"{name}.yaml").tools.values():
        wanted = {"ask", "args", "request", "says", *(["response"] if tool.route else [])}
        assert tool.examples, tool.name
        assert all(wanted <= example.keys() for example in tool.examples), tool.name


def test_a_citys_forecast_goes_to_two_hosts():
    tools = Toolbox.load(FOLDER / "open-meteo.yaml").tools
    answers = {
        "geocoding-api.open-meteo.com": tools["meteo_find_places"].examples[0]["response"],
        "api.open-meteo.com": tools["meteo_get_daily_forecast"].examples[0]["response"],
    }
    seen = []

    def answer(request):
        seen.append(request.url)
        return httpx.Response(200, json=answers[request.url.host])

    box = Toolbox.load(FOLDER / "open-meteo.yaml", transport=httpx.MockTransport(answer))
    result = box.call(
        "meteo_get_city_forecast", {"city": "Porto", "days": "2 weeks", "scale": "°F"}
    )
    assert "Porto, Portugal" in result.text
    assert [url.host for url in seen] == list(answers)
    assert "countryCode" not in seen[0].params
    wanted = {"latitude": "41.15", "forecast_days": "14", "temperature_unit": "fahrenheit"}
    assert wanted.items() <= dict(seen[1].params).items()


def test_an_unknown_city_asks_for_no_forecast(shipped, api):
    api.answer({})
    result = shipped("open-meteo").call("meteo_get_city_forecast", {"city": "Zzyzzburg"})
    assert result.error.kind == "not_found"
    assert len(api.seen) == 1


@pytest.mark.parametrize(
    ("arguments", "sent"),
    [
        ({"query": "jam"}, "jam is:issue"),
        ({"query": "jam", "kind": "PR"}, "jam is:pull-request"),
        ({"query": "jam is:pr"}, "jam is:pr"),
        ({"query": "(Type:PR jam)"}, "(Type:PR jam)"),
        ({"query": "jam is:merged"}, "jam is:merged is:pull-request"),
        ({"query": "reviewed-by:mei"}, "reviewed-by:mei is:pull-request"),
        ({"query": "is:private database: x"}, "is:private database: x is:issue"),
    ],
)
def test_a_github_search_names_one_kind(shipped, api, arguments, sent):
    api.answer({"total_count": 0, "items": []})
    assert shipped("github").call("github_search_issues", arguments).ok
    assert api.seen[0].query == {"q": sent}


@pytest.mark.parametrize(
    ("tool", "first", "last", "cursor"),
    [
        (
            "slack_list_channels",
            {"channels": [{"id": "C1", "name": "a"}], "response_metadata": {"next_cursor": "n"}},
            {"channels": [{"id": "C2", "name": "last"}], "response_metadata": {"next_cursor": ""}},
            "cursor",
        ),
        (
            "feishu_list_chats",
            {"data": {"items": [{"name": "a"}], "has_more": True, "page_token": "n"}},
            {"data": {"items": [{"name": "last"}], "has_more": False, "page_token": "m"}},
            "page_token",
        ),
        (
            "stripe_list_invoices",
            {"object": "list", "data": [{"id": "n"}], "has_more": True},
            {"object": "list", "data": [{"id": "last"}], "has_more": False},
            "starting_after",
        ),
    ],
)
def test_paging(shipped, api, tool, first, last, cursor):
    login = {"tenant_access_token": "t-only-token", "expire": 7200}
    api.answer(
        lambda r: login if r.method == "POST" else last if r.query.get(cursor) == "n" else first
    )
    result = shipped(tool.partition("_")[0]).call(tool, {"skip_rows": 1})
    assert "last" in result.text
    assert "For more" not in result.text


@pytest.mark.parametrize(
    ("error", "kind", "said"),
    [
        ("invalid_auth", "auth", "invalid_auth"),
        ("missing_scope", "denied", "needs the scope chat:write"),
        ("channel_not_found", "not_found", "slack_list_channels"),
        ("is_archived", "rejected", "is_archived"),
        ("fatal_error", "upstream", "may have partly happened"),
    ],
)
def test_slacks_failures_come_as_200(shipped, api, error, kind, said):
    api.answer({"ok": False, "error": error, "needed": "chat:write"})
    result = shipped("slack").call("slack_post_message", {"channel": "C07", "text": "Hi"})
    assert result.error.kind == kind
    assert said in result.text
    assert len(api.seen) == 1


@pytest.mark.parametrize(
    ("arguments", "latest"),
    [
        ({}, None),
        ({"since": "2027-01-01T00:00:00Z"}, "9999999999"),
        ({"since": "2027-01-01T00:00:00Z", "until": "2027-01-02T00:00:00Z"}, "1798848000"),
    ],
)
def test_slacks_history_has_an_end_whenever_it_has_a_start(shipped, api, arguments, latest):
    api.answer({"ok": True, "messages": []})
    assert shipped("slack").call("slack_read_channel", {"channel": "C07"} | arguments).ok
    assert api.seen[0].query.get("latest") == latest
    assert api.seen[0].target.count("latest=") <= 1


def test_slack_takes_a_channels_name(shipped, api):
    channels = [{"id": "C01", "name": "shop-ops"}, {"id": "C02", "name": "shop"}]
    api.answer({"ok": True, "channels": channels}, {"ok": True, "messages": []})
    assert shipped("slack").call("slack_read_channel", {"channel": "#shop"}).ok
    assert api.seen[1].query["channel"] == "C02"


@pytest.mark.parametrize("code", [99991663, 99991668])
def test_feishu_logs_in_again_and_keeps_text_whole(shipped, api, code):
    api.answer(
        {"code": 0, "tenant_access_token": "t-first-token", "expire": 7200},
        Reply({"code": code}, 400),
        {"code": 0, "tenant_access_token": "t-second-token", "expire": 7200},
        {"code": 0, "data": {"message_id": "om_1", "chat_id": "oc_1"}},
    )
    result = shipped("feishu").call(
        "feishu_send_message", {"to": "ou_1", "text": '说"好"\n{{ 1 }}'}
    )
    assert "om_1" in result.text
    login, _, _, sent = api.seen
    assert login.path == "/auth/v3/tenant_access_token/internal"
    assert login.json["app_secret"] == "made-up-FEISHU_APP_SECRET"
    assert sent.headers["authorization"] == "Bearer t-second-token"
    assert sent.query == {"receive_id_type": "open_id"}
    assert sent.json["content"] == r'{"text":"说\"好\"\n{{ 1 }}"}'


def stripe_row(box, api, tool, row):
    api.answer({"object": "list", "has_more": False, "data": [row]})
    return box.call(f"stripe_list_{tool}s", {}).text.strip()


@pytest.mark.parametrize(
    ("captured", "refunded", "ending"),
    [
        (500, 0, "| 5.00 USD | succeeded"),
        (500, 500, "| 5.00 USD | succeeded, 5.00 USD refunded"),
        (120, 0, "| 1.20 USD captured, of 5.00 USD authorized | succeeded"),
        (120, 380, "authorized | succeeded"),
        (120, 400, "authorized | succeeded, 0.20 USD refunded"),
        (120, 20, "authorized | succeeded, 0.20 USD refunded"),
        (400, 100, "1.00 USD refunded, which may count the 1.00 USD never captured"),
        (0, 0, "| 5.00 USD | succeeded, not captured, so nothing is paid yet"),
        (0, 500, "not captured, so the hold was released"),
    ],
)
def test_a_charge_says_what_was_taken_and_given_back(shipped, api, captured, refunded, ending):
    row = {"object": "charge", "id": "ch_1", "status": "succeeded", "created": 1799226000}
    row |= {"currency": "usd", "amount": 500, "captured": bool(captured)}
    row |= {"amount_captured": captured, "amount_refunded": refunded}
    assert stripe_row(shipped("stripe"), api, "charge", row).endswith(ending)


@pytest.mark.parametrize(
    ("price", "more", "said"),
    [
        ({"unit_amount": 0}, {}, "0 x p at 0.00 USD each, every 3 month"),
        ({"billing_scheme": "tiered", "unit_amount": None}, {}, "at tiered prices, every"),
        ({"unit_amount": None, "unit_amount_decimal": "0.15"}, {}, "0.15 minor units"),
        ({}, {"currency": "eur"}, "at its price in EUR"),
        ({}, {"discounts": ["di_1"]}, "a discount applies"),
        ({}, {"pause_collection": {"resumes_at": None}}, "active, but payments are paused |"),
    ],
)
def test_a_subscription_says_what_changes_its_cost(shipped, api, price, more, said):
    price = {"id": "p", "unit_amount": 900, "currency": "usd"} | price
    price["recurring"] = {"interval": "month", "interval_count": 3}
    row = {"object": "subscription", "id": "sub_1", "customer": "cus_1", "status": "active"}
    row |= {"current_period_end": 1799226000, "items": {"data": [{"quantity": 0, "price": price}]}}
    assert said in stripe_row(shipped("stripe"), api, "subscription", row | more)


def refund(box, api, amount, currency, charged_in):
    def answer(request):
        sent = int(form(request).get("amount", 0))
        made = {"object": "refund", "id": "re_1", "charge": "ch_1", "status": "succeeded"}
        return made | {"amount": sent, "currency": charged_in}

    api.answer(answer)
    arguments = {"charge": "ch_1", "amount": amount, "currency": currency}
    return box.call("stripe_refund_charge", arguments)


@pytest.mark.parametrize(
    ("amount", "currency", "sent", "said"),
    [
        (19.99, "USD", "1999", "19.99 USD"),
        (0.29, "eur", "29", "0.29 EUR"),
        (500, "JPY", "500", "500 JPY"),
        (5, "ISK", "500", "5 ISK"),
        (5, "UGX", "500", "5 UGX"),
        (500, "MGA", "500", "500.00 MGA"),
        (1.25, "KWD", "1250", "1.250 KWD"),
    ],
)
def test_a_refund_is_sent_in_the_smallest_unit(shipped, api, amount, currency, sent, said):
    result = refund(shipped("stripe"), api, amount, currency, currency.lower())
    assert form(api.seen[1])["amount"] == sent
    assert f"of {said} on" in result.text


@pytest.mark.parametrize(
    ("amount", "currency", "charged_in"),
    [(500, "JPY", "usd"), (10.5, "JPY", "jpy"), (19.999, "USD", "usd")],
)
def test_a_doubtful_refund_is_not_sent(shipped, api, amount, currency, charged_in):
    assert not refund(shipped("stripe"), api, amount, currency, charged_in).ok
    assert [request.method for request in api.seen] == ["GET"]


def test_a_refund_needs_approval(api):
    box = Toolbox.load(FOLDER / "stripe.yaml", base_url=api.url)
    assert refund(box, api, 5, "USD", "usd").error.kind == "needs_approval"
    assert not api.seen


def test_stripe_gets_the_same_key_when_an_answer_is_lost(shipped, api):
    api.answer(HANG_UP, {"object": "customer", "id": "cus_1", "created": 1799226000})
    result = shipped("stripe").call(
        "stripe_create_customer", {"name": "A", "email": "a@example.com"}
    )
    assert "cus_1" in result.text
    first, second = (request.headers["idempotency-key"] for request in api.seen)
    assert first
    assert first == second


def test_a_quote_stays_inside_a_stripe_search(shipped, api):
    shipped("stripe").call("stripe_search_customers", {"text": 'Jo "JJ" Li'})
    assert api.seen[0].query["query"] == r'name~"Jo \"JJ\" Li" OR email~"Jo \"JJ\" Li"'
