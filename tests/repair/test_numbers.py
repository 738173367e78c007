import random

import pytest

from reach_manifest.core import jsondata
from reach_manifest.repair.units import is_unit
from tests.repair.probe import REFUSED, check, read, toolbox

NUMBER = {"type": "number"}


def rows(table):
    """`{"a|b": 1}` as `[("a", 1), ("b", 1)]`."""
    return [(text, want) for texts, want in table.items() for text in texts.split("|")]


@pytest.mark.parametrize(
    ("text", "want"),
    rows(
        {
            "47| 47 |+47|４７|047|四十七|肆拾柒|forty-seven|Forty Seven|47个": 47,
            "-7|−7|- 7|负七|負七|零下七|minus seven|negative 7": -7,
            "8,300|8.3k|8.3e3|八千三|八千三百|8千3|eighty-three hundred": 8300,
            "八千零三|eight thousand and three|8 thousand 3": 8003,
            "2.6万|两万六|二点六万|2万6000|twenty-six thousand": 26000,
            "two and a half million|two point five million|2.5 million|两百五十万": 2500000,
            "三亿零七十万|3亿零70万": 300700000,
            "七万万|7亿": 700000000,
            "1/4|¼|四分之一|a quarter|one fourth|零点二五|point two five|.25": 0.25,
            "2½|2 1/2|两个半|二又二分之一|two and a half": 2.5,
            "half a dozen": 6,
            "廿八|#28|No. 28|28.|'28'|28人|二十八件": 28,
            "one thousand, two hundred": 1200,
            "一半": 0.5,
            "二〇三一": 2031,
        }
    ),
)
def test_a_number_is_read(text, want):
    assert read(NUMBER, text) == want


@pytest.mark.parametrize(
    "text",
    [
        *("", "Infinity", "nan", "0x1f", "1_000", "1e400", "1.2.3", "10²", "--5", "(5)", "٣"),
        *("1,5", "1,2345", "0,500", "1 200", "12/4", "1/0", "40%", "百分之五", "5m", "5 km"),
        *("3-5", "3~5", "five-ten", "about 5", "over 5", "5+", "one two", "nineteen eighty"),
        *("五六", "十五六", "二三十", "七八百", "三万四万", "八千一万", "二十多", "十几", "几十"),
        *("三点二十", "三点半", "1万50", "万一", "十十", "twenty fifth", "a million and a half"),
        *("$19.99", "#1.5", "#1-2", "人", "几位", "百八十"),
    ],
)
def test_anything_but_one_number_is_refused(text):
    assert read(NUMBER, text) is REFUSED


@pytest.mark.parametrize(
    ("given", "want"),
    [("3.0", 3), ("1.5k", 1500), ("2.5", REFUSED), (2.5, REFUSED), (True, REFUSED)],
)
def test_an_integer_is_never_rounded(given, want):
    got = read({"type": "integer"}, given)
    assert (got, type(got)) == (want, type(want))


@pytest.mark.parametrize(
    ("kind", "given", "want"),
    [
        ("number", "19.90", "19.90"),
        ("number", '"1,019.90"', "1019.90"),
        ("number", '"0.1234567890123456789012"', "0.1234567890123456789012"),
        ("integer", '"123456789012345678901234567890"', "123456789012345678901234567890"),
        ("string", "1.10", '"1.10"'),
        ("string", "123456789012345678901234567890", '"123456789012345678901234567890"'),
        ("string", "02134", '"02134"'),
    ],
)
def test_digits_survive(kind, given, want):
    result = check({"x": {"type": kind}}, f'{{"x": {given}}}')
    assert jsondata.dumps(result.arguments["x"]) == want


def test_an_id_never_loses_its_leading_zero():
    box = toolbox({name: {"type": "integer", "optional": True} for name in ("userId", "month")})
    assert box.check("find_orders", {"month": "08"}).arguments == {"month": 8}
    for padded in ("007", "#007", "+007", "零零七"):
        assert "leading zero" in box.check("find_orders", {"userId": padded}).text


@pytest.mark.parametrize("name", ["order_id", "issueNumber", "customer"])
def test_two_ids_never_become_a_third(name):
    assert not check({name: {"type": "integer"}}, {name: "101,102"}).ok
    assert read({"type": "integer"}, "101，102") is REFUSED


@pytest.mark.parametrize(
    ("name", "given"), [("max_price", "125,500"), ("amount", "12，345"), ("customer", "125,000")]
)
def test_a_comma_marks_thousands_in_an_amount_or_before_a_zero(name, given):
    result = check({name: {"type": "integer"}}, {name: given})
    assert result.arguments == {name: int("".join(filter(str.isdigit, given)))}


def test_a_dot_never_shrinks_an_amount():
    assert read({"type": "integer", "unit": "USD cent"}, "19.00") is REFUSED
    assert read({"type": "number", "unit": "KRW"}, "₩50.000") is REFUSED
    assert read({"type": "number", "unit": "KWD"}, "KWD 1.500") == 1.5


QUANTITIES = {
    "kg": {
        "750g|750 G|750克|一斤半|一斤五两|0.75 Kilograms|three quarters of a kilo|0.75千克": 0.75,
        "1 kg 200 g|二斤四": 1.2,
        "二两|100 gm|0.1㎏|0.1 kg.": 0.1,
        "1 lb": 0.45359237,
        "1,5 kg|1 500 g|9**9**9 kg|3 m|5k|5-6 kg|5kg-600g|5 kg 3 kg|两三斤|5kg左右": REFUSED,
        "2 tons|5 mt|5 gr|kg|$5|5个": REFUSED,
    },
    "celsius": {
        "50°F|50 degrees Fahrenheit|华氏50度|283.15 K|十度|10℃|10 degrees": 10,
        "零下八度|摄氏零下8度|8 below zero|minus eight degrees|17.6F": -8,
        "三十八度五": 38.5,
        "20 C 5 F|20度到30度|5 rad": REFUSED,
    },
    "fahrenheit": {"77 degrees|华氏77度|25°C": 77, "25度": REFUSED},
    "cm": {"1米75|一米七五|1.75 M|1m 75cm": 175, "5'10\"|5'10|5 feet and 10 inches": 177.8},
    "second": {
        "1h30m|90m|an hour and a half|一个半小时|1小时30分钟|1 hour, 30 minutes": 5400,
        "PT1H30M|01:30:00|1h30|一個半小時": 5400,
        "half an hour|半小时|两刻钟": 1800,
        "quarter of an hour": 900,
        "一分半钟": 90,
        "1 month|1:30|3点|一年": REFUSED,
    },
    "day": {"2w|两个星期|P14D|P2W": 14, "a quarter|P1M|PT5|6m|1 year|3月5日": REFUSED},
    "month": {"一年半|1.5 years|6 quarters|P1Y6M": 18, "30 days": REFUSED},
    "km/h": {"时速72公里|每秒20米|20 m/s|72 kph|72 kilometers per hour": 72, "72 km": REFUSED},
    "megabyte": {
        "2 GB|2gb|2G|2000兆": 2000,
        "1 MiB|1Mi": 1.048576,
        "100 Mb|64k|5g|5 degrees|50%": REFUSED,
    },
    "Mbit/s": {"40 mbps|5 MB/s": 40, "5 mb/s": REFUSED},
    "m**2": {"90平米|90 m2|90 square meters": 90, "90 m": REFUSED},
    "liter": {"330 ML|330毫升": 0.33, "1 gallon|2 cups|2 tbsp": REFUSED},
    "percent": {
        "50bps|千分之五": 0.5,
        "百分之百": 100,
        "15%|百分之十五|15 per cent|fifteen percent": 15,
        "half|1/4|四分之一": REFUSED,
    },
    "year": {"25岁|25 years old": 25},
    "IDR": {"IDR 50.000|Rp50.000|50.000|50,000": 50000, "1.500.000": 1500000},
    "BRL": {"R$ 1.200,50": 1200.5, "1.500 BRL|1.500": REFUSED},
    "cent": {"$19.99|€19.99|1999 cents|19.99 USD|1,999": 1999, "£5|¥500": REFUSED},
    "USD cent": {"$5": 500, "€5": REFUSED},
    "fen": {"¥19.9|十九块九": 1990},
    "pixel": {"800px": 800},
    "EUR": {"€1,200|1200欧|1.200,00 €": 1200, "12,50 €": 12.5, "1.200 €|€1.200|1.200": REFUSED},
    "CNY": {
        "七块二|7块20|七元两角|¥7.20|RMB7.2|人民币7.2元": 7.2,
        "-¥5|¥-5": -5,
        "1.2万元|¥12k|1.2w|12k元|一万二千元整": 12000,
        "US$5|5 dollars|5 yen|5 EUR|5元/斤|3-5元|三五块|5元5元": REFUSED,
    },
    "USD": {
        "$1.5M|1.5 million US dollars|150万美元": 1500000,
        "a dollar and a half|one dollar fifty|1 dollar and 50 cents|150 cents": 1.5,
        "5m|60W|$5-|HK$5|€5|$5-$6|$5 cents|$1,20|five dollars five|5 dollars 200 cents": REFUSED,
    },
}


@pytest.mark.parametrize(
    ("unit", "text", "want"),
    [(unit, *row) for unit, table in QUANTITIES.items() for row in rows(table)],
)
def test_a_quantity_is_read_in_the_declared_unit(unit, text, want):
    assert read(NUMBER | {"unit": unit}, text) == want


def test_a_converted_quantity_must_still_be_valid():
    result = check({"x": {"type": "integer", "unit": "kg"}}, {"x": "750 g"})
    assert "It reads as 0.75." in result.text


def test_the_units_that_a_manifest_may_declare():
    assert all(map(is_unit, ["kg", "celsius", "km/h", "m**2", "%", "CNY"]))
    assert not any(map(is_unit, ["", "cny", "XYZ", "parcels", "9**9**9", "2 kg", "kg/"]))


def chinese(number):
    """The textbook spelling."""
    for scale, word in ((10**8, "亿"), (10**4, "万"), (1000, "千"), (100, "百"), (10, "十")):
        if number >= scale:
            times, rest = divmod(number, scale)
            gap = "零" * (rest * 10 < scale)
            return chinese(times) + word + (gap + chinese(rest) if rest else "")
    return "零一二三四五六七八九"[number]


def test_every_chinese_integer_is_read_back():
    rng, box = random.Random(4), toolbox({"x": {"type": "integer"}})
    for _ in range(1000):
        number = int("".join(rng.choices("0000123456789", k=rng.randint(1, 12))))
        assert box.check("find_orders", {"x": chinese(number)}).arguments == {"x": number}
