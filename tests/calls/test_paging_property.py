"""For any style of paging, size of row, budget and fault: each row once, or a caveat."""

import random
import re

import httpx
import pytest

from reach_manifest import Limits, Toolbox

FAULTS = ("none", "error", "web page", "repeat", "closed", "added", "forgotten")


class Listing:
    """A list that is served in pages. `start` is where a request asks it to begin."""

    def __init__(self, chance):
        self.size = chance.choice([1, 3, 10, 40])
        widest = chance.choice([0, 30, 400, 3000])
        count = chance.randint(0, min(90, 25 * self.size))
        self.rows = [self.row(n, chance.randint(0, widest)) for n in range(1, count + 1)]

    @staticmethod
    def row(number, width=0):
        return {"id": f"row{number:03}", "note": "x" * width}

    def page(self, start):
        return self.rows[start : start + self.size], start + self.size < len(self.rows)

    def after(self, cursor):
        return self.page(sum(row["id"][3:] <= cursor[1:] for row in self.rows))


def by_link(listing, query):
    number = int(query.get("page", 1))
    rows, more = listing.page((number - 1) * listing.size)
    return rows, {"link": f'</?page={number + 1}>; rel="next"'} if more else {}


def by_url(listing, query):
    start = int(query.get("offset", 0))
    rows, more = listing.page(start)
    following = f"?offset={start + len(rows)}" if more else None
    return {"count": len(listing.rows), "next": following, "results": rows, "errors": []}, {}


def by_number(first):
    def answer(listing, query):
        number = max(int(query.get("page", first)), first)
        return listing.page((number - first) * listing.size)[0], {}

    return answer


def by_offset(listing, query):
    rows, _ = listing.page(int(query.get("skip", 0)))
    return {"data": {"total": len(listing.rows), "list": rows}}, {}


def by_cursor(listing, query):
    rows, more = listing.after(query.get("cursor", "c000"))
    return {"items": rows, "meta": {"next_cursor": f"c{rows[-1]['id'][3:]}" if more else ""}}, {}


COUNTED = {"param": "page", "next": "{{ args.page + 1 }}"}
# The server, the path to its rows, and the rule.
STYLES = [
    (by_link, "data", {"next": "link"}),
    (by_url, "data.results", {"next": "{{ data.next }}"}),
    (by_number(1), "data", COUNTED),
    (by_number(1), "data", COUNTED | {"inferred": True}),
    (by_number(0), "data", COUNTED | {"inferred": True}),
    (
        by_offset,
        "data.data.list",
        {"param": "skip", "next": "{{ args.skip + data.data.list | length }}"},
    ),
    (by_cursor, "data.items", {"param": "cursor", "next": "{{ data.meta.next_cursor }}"}),
]


def views(rows):
    lines = "{% for r in " + rows + " %}{{ r.id }} {{ r.note }}\n{% endfor %}"
    return [
        {},
        {"summary": lines},
        {"summary": "{{ " + rows + " | length }} rows\n" + lines + "End."},
        {"summary": "{{ " + rows + " | table('id', 'note') }}"},
        {"select": f"{rows[5:]}[].{{id: id, note: note}}"},
    ]


@pytest.mark.parametrize("seed", range(300))
def test_every_row_is_shown_once_or_a_caveat_says_otherwise(seed):
    chance = random.Random(seed)
    listing, fault = Listing(chance), FAULTS[seed % len(FAULTS)]
    serve, rows, rule = chance.choice(STYLES)
    strikes_at, answers = chance.randint(1, 4), []
    if fault == "repeat" and "inferred" in rule:
        strikes_at += 1  # a page 1 that repeats page 0 is how an API shows that it counts from 1

    def api(request):
        answers.append(serve(listing, request.url.params))
        if len(answers) == strikes_at + 1:
            if fault == "error":
                return httpx.Response(400)
            if fault == "web page":
                return httpx.Response(200, html="<p>Down for maintenance</p>")
            if fault == "repeat":
                answers[-1] = answers[-2]
        return httpx.Response(200, json=answers[-1][0], headers=answers[-1][1])

    paging = rule | {"max_pages": chance.choice([1, 2, 5])}
    tool = {"http": "GET /", "paginate": paging} | chance.choice(views(rows))
    manifest = {"reach": 1, "name": "t", "base_url": "http://api.test", "tools": {"t": tool}}
    limits = Limits(text_chars=chance.choice([900, 2500, 8000]))

    def load():
        return Toolbox.load(manifest, transport=httpx.MockTransport(api), limits=limits)

    box, expected = load(), [row["id"] for row in listing.rows]
    shown, doubts, arguments = [], [], {}
    for _ in range(200):
        result = (load() if fault == "forgotten" else box).call("t", arguments)
        assert len(result.text) <= limits.text_chars
        if not result.ok:
            assert fault == "error"
            continue
        seen = re.findall(r"row\d+", result.text)
        shown += seen
        for caveat in set(result.caveats) - {"More pages follow."}:
            assert caveat[:40] in result.text
            doubts.append(caveat)
        if not (more := re.search(r"skip_rows=(\d+)", result.text)):
            break
        arguments = {"skip_rows": int(more[1])}
        if fault == "closed":
            listing.rows = [row for row in listing.rows if row["id"] not in seen]
        if fault == "added" and len(answers) < 6:
            listing.rows.insert(0, listing.row(0))
    else:
        pytest.fail("the reading never ends")

    is_whole = [id for id in shown if id != "row000"] == expected
    if fault in ("none", "error", "forgotten") or (serve is by_cursor and fault == "closed"):
        assert is_whole, (shown, doubts)
    assert is_whole or doubts, shown
