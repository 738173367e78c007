"""Tools that a model would choose badly."""

import re
from collections import Counter
from collections.abc import Hashable, Iterator

from reach_manifest.authoring.lint.rule import Finding, Subject, rule
from reach_manifest.core.config import Settings
from reach_manifest.core.routes import split_route
from reach_manifest.core.text import words
from reach_manifest.core.tool import METHOD_VERBS, Tool
from reach_manifest.documents.yaml import flow_text
from reach_manifest.importers.answers import looks_like_a_read
from reach_manifest.importers.names import short_name
from reach_manifest.manifest.selection import patterns_for
from reach_manifest.providers import DIALECTS, compile_tools, estimate_tokens

_VERBS = """
    abort accept acknowledge activate add adjust adopt allocate allow analyse analyze annotate
    answer apologize append apply approve archive are ask assign attach audit authenticate authorize
    back backup ban bill bind block book bookmark brew broadcast browse build buy calculate call
    cancel capitalize capture change charge check checkout choose claim classify clean clear clock
    clone close collect comment commit compare compile complete compose compute conceal configure
    confirm connect convert cool copy count crawl create credit crop deactivate debit decline decode
    decrypt define delete deliver deny deploy deposit describe destroy detach detect dial diff dim
    disable discard disconnect discover dismiss dispatch do donate download draft draw drop
    duplicate echo edit email embed enable encode encrypt end enroll ensure escalate estimate
    evaluate exchange execute expire explain export extend extract feed fetch file fill filter
    finalize find finish fix flag flush follow forecast fork format forward freeze generate geocode
    get give go grant handle has heat hide hire hold identify import index inquire insert inspect
    install invite invoke is join kick kill label launch leave lend let like link list listen load
    locate lock log login logout look lookup lower make mark match measure merge migrate modify
    monitor move mute notify offer open order pack pair parse patch pause pay pick pin ping place
    plan play poll post predict prepare preview price print process promote provision publish pull
    purge push put query quote raise rank rate react read reboot rebuild receive recommend reconcile
    record recover redact redeem refresh refund register reimburse reject release reload remind
    remove rename render renew rent reopen reorder repair repeat replace reply report request rerun
    reschedule resend reserve reset resize resolve restart restore resume retrieve retry return
    reverse revert review revoke rewrite ring roll rotate route run save say scale scan schedule
    score scrape search seek select sell send set settle share ship shorten show shut sign simulate
    skip sleep snooze solve sort spawn speak split stage star start stop store stream submit
    subscribe suggest summarise summarize suspend swap switch sync tag take tell terminate test text
    toggle top touch trace track train transcode transcribe transfer transform translate trigger
    trim truncate turn undo update upgrade upload upsert use vacuum validate verify view void vote
    wait wake warn watch water whoami wipe withdraw write
    chaxun sousuo huoqu chuangjian tianjia xiugai gengxin shanchu quxiao fasong tijiao jisuan
"""
VERBS = frozenset(_VERBS.split())
# Words of a name that could be any tool's.
_EMPTY = """
    action all api call data do endpoint execute func function get handle handler helper info
    invoke it main misc my new op operation process request run stuff test thing things tool
    util utils v
"""
EMPTY_WORDS = frozenset(_EMPTY.split())
# Verbs between which a model cannot choose.
_ALIKE = (
    "get fetch retrieve read show view query lookup 获取 查询 查看 读取",
    "search find 搜索 查找",
    "create add make 创建 新建 添加 新增",
    "update edit modify change 更新 修改 编辑",
    "delete remove 删除 移除",
)
SAME_VERB = {verb: verbs.split()[0] for verbs in _ALIKE for verb in verbs.split()}
_CHINESE_VERB = re.compile(
    "(?:^|(?<=[、，,；。/和或及并以持于能可]))"  # where a clause starts
    "(?:查询|查看|查找|获取|读取|列出|搜索|创建|新建|添加|新增|更新|修改|编辑|删除|移除|取消"
    "|发送|上传|下载|导入|导出|计算|统计|分析|翻译|生成|审批|支付|退款|管理|提交|预订)"
)
# Says when the tool is not the one to use.
BOUNDARY = re.compile(
    r"(?i)\b(not|never|only|instead|except|unless|cannot|\w+n['’]t|(use|call|see) `?\w+_\w+)\b"
    r"|不要|不用|不能|不可|不适|不支持|不含|不包括|不负责|勿|仅|只|请用|请使用|改用|除了|除外"
)
OPEN_ENDED = re.compile(
    r"(?i)\b(and (much )?more\b(?! \w)|and so on|anything|all kinds of|various)"
    r"|各种|任何|等功能|等操作"
)
UNIT_WORD = re.compile(
    r"(?i)(?<![a-z])((milli|micro|nano|kilo|centi|mega|giga)?"
    r"(sec(ond)?|met(er|re)|gram|byte|lit(er|re))s?|(min(ute)?|hour|day|week|month|year|mile|pixel"
    r"|cent|dollar|euro|pound|ounce|degree|unit|point)s|minute|hour|day|unit|percent(age)?|currency"
    r"|celsius|fahrenheit|feet|inch(es)?|yuan|fen|millis|[mn]s|[kcm]?m|[km]?g|lbs?|px|[kmg]i?b"
    r"|usd|eur|cny|rmb)(?![a-z])|[%°$€¥℃]|秒|分|小时|天|米|克|斤|吨|元|公里|单位|摄氏|像素|字节"
)

_LIST_START = re.compile(r"[.:](?:\s|$)|(?<!,)(?<! and)(?<! or) (?:to|can) ")
_LIST_JOINT = re.compile(r"[,;/]|\b(?:and|or|to|can)\b")
_SENTENCE_END = re.compile(
    r"(?<!\be\.g)(?<!\bi\.e)(?<!\bvs)(?<!\b[A-Z])"
    r"[.!?]\s+(?=[^a-z\s])|[。！？]+"
)
# Springfox's `removeUsingDELETE_1`, springdoc's `list_2`, NestJS's `UsersController_findAll`.
_GENERATED = re.compile(
    r"Using(GET|POST|PUT|PATCH|DELETE)(_\d+)?$|^[a-z][A-Za-z]*_\d+$|Controller_"
)
_HOST_PREFIX = 16  # characters, as in `mcp__billing__`, of the 64 that providers take

_MOST_SENTENCES = 3
_MANY_USES = 4
_MOST_TOKENS = 4_000
_MOST_DESCRIPTION = 1_024  # Azure OpenAI
_MOST_VALUES = 1_000  # OpenAI, in strict mode
_ITEM = "get_item{0}: {{http: GET /{0}, description: No. {0}}}"
_PIECE = re.compile(f"{'|'.join(v for v in SAME_VERB if not v.isascii())}|[a-z0-9]+|\\w")


@rule(
    "vague-name",
    "warning",
    within="tools",
    example="""
    - get_data:
    + list_orders:
        description: List the newest orders.
        http: GET /orders
    """,
)
def vague_name(subject: Subject) -> Iterator[Finding]:
    """A name could be any tool's. A model picks a tool by its name first."""
    for key, tool in subject.offered.items():
        if _is_vague(tool):
            message = f"`{tool.name}` says too little. Name what it acts on, as in `list_orders`."
            yield Finding(("tools", key), message, at_key=True)


@rule(
    "name-without-verb",
    "warning",
    within="tools",
    example="""
    - orders:
    + list_orders:
        description: List the newest orders.
        http: GET /orders
    """,
)
def name_without_verb(subject: Subject) -> Iterator[Finding]:
    """A name does not start with what the tool does.

    A `prefix`, or a word that groups several tools, may come first, as in `repoListTags`.
    """
    groups = Counter(word for key in subject.tools for word in words(key)[:1])
    for key, tool in subject.offered.items():
        first, *rest = words(key) or [""]
        is_grouped = groups[first] > 1 or first in ("batch", "bulk")
        # No list has every verb. "Geotag a photo" shows that `geotag` is one.
        opens = re.match(rf"(?i){first}s? (an?|the|one|all|every|this)\b", tool.description)
        if is_verb(first) or (is_grouped and any(map(is_verb, rest))) or opens:
            continue
        if first and not _is_vague(tool):
            verb = _likely_verb(tool, rest)
            better = "_".join((verb, first, *(word for word in rest if word != verb)))
            message = f"Start `{key}` with a verb, as in `{better}`."
            yield Finding(("tools", key), message, at_key=True)


@rule(
    "unwieldy-name",
    "warning",
    within="tools",
    example="""
    - listUsingGET_1:
    + list_orders:
        description: List the newest orders.
        http: GET /orders
    """,
)
def unwieldy_name(subject: Subject) -> Iterator[Finding]:
    """A generator made the name, or it leaves no room for the prefix that an MCP host adds."""
    offers = {key: _shorter_name(key, tool) for key, tool in subject.offered.items()}
    uses = Counter([*subject.tools, *offers.values()])
    for key, better in offers.items():
        if better is None:
            continue
        is_long = len(subject.tools[key].name) > 64 - _HOST_PREFIX
        fault = "leaves no room for a host's prefix" if is_long else "is a generator's"
        advice = f"Rename it `{better}`" if better and uses[better] == 1 else "Rename it"
        if subject.manifest.linked and subject.manifest.linked is not subject.manifest.document:
            advice += f", under `tools`, with `operation: {subject.tools[key].route}`"
        yield Finding(("tools", key), f"The name `{key}` {fault}. {advice}.", at_key=True)


@rule(
    "reading-post",
    "warning",
    within="tools",
    example="""
      search_orders:
        description: Search the orders by their words.
        http: POST /orders/search
    +   effect: read
    """,
)
def reading_post(subject: Subject) -> Iterator[Finding]:
    """A POST looks like a search, yet needs approval and is never retried or paged.

    If it does change something, say `effect: write`.
    """
    entries = {key: subject.entry(key) for key in subject.tools}
    if names := [key for key in subject.offered if looks_like_a_read(key, entries[key])]:
        edit = flow_text({"match": patterns_for(names, entries), "effect": "read"})
        which = f"{len(names):,} POSTs look like reads" if names[1:] else "This looks like a read"
        message = f"{which}. If nothing is changed, add `edits: [{edit}]`."
        yield Finding(("tools", names[0]), message, at_key=True)


@rule(
    "missing-description",
    "warning",
    within="tools",
    example="""
      list_orders:
    +   description: List the newest orders.
        http: GET /orders
    """,
)
def missing_description(subject: Subject) -> Iterator[Finding]:
    """A tool has no description, or one that only repeats its name or route."""
    for key, tool in subject.offered.items():
        if _is_undescribed(key, tool):
            message = f"Say what `{tool.name}` does and gives, and when not to use it."
            yield Finding(subject.at(key, "description"), message)


@rule(
    "long-description",
    "warning",
    within="tools",
    example="""
      list_orders:
    -   description: 列出订单。最新的在前。每页三十条。这个接口很常用。
    +   description: 列出订单，最新的在前。
        http: GET /orders
    """,
)
def long_description(subject: Subject) -> Iterator[Finding]:
    """A description runs past three sentences, and costs that much in every request."""
    for key, tool in subject.offered.items():
        if (count := len(sentences(tool.description))) > _MOST_SENTENCES:
            message = f"{count} sentences; keep three. Move details to the parameters and `errors`."
            yield Finding(subject.at(key, "description"), message)


@rule(
    "unbounded-description",
    "warning",
    within="tools",
    example="""
      search_orders:
    -   description: Search, track, export or compare orders, and more.
    +   description: Search the orders by their words. Do not use it to track a parcel.
        http: GET /orders
    """,
)
def unbounded_description(subject: Subject) -> Iterator[Finding]:
    """A description lists many uses and no limit, so a model reaches for it every time."""
    for key, tool in subject.offered.items():
        text = tool.description
        is_open = OPEN_ENDED.search(text) and len(re.findall("[,，、]", text)) > 1
        is_broad = is_open or count_uses(text) >= _MANY_USES
        if is_broad and not BOUNDARY.search(text):
            message = f"This lists many uses. Say when not to use `{tool.name}`, or split it up."
            yield Finding(subject.at(key, "description"), message)


@rule(
    "confusable-tools",
    "warning",
    within="tools",
    example="""
      get_orders: {http: GET /orders, description: Get the newest orders.}
    - fetch_orders: {http: GET /archive, description: Get the orders of past years.}
    + get_archived_orders: {http: GET /archive, description: Get the orders of past years.}
    """,
)
def confusable_tools(subject: Subject) -> Iterator[Finding]:
    """Two tools have names, or descriptions, that mean the same. Neither names the other."""
    owners: dict[Hashable, Tool] = {}
    for key, tool in subject.offered.items():
        meanings = {"name": tuple(sorted(_gist(" ".join(words(key) + re.findall(r"\d+", key)))))}
        if not _is_undescribed(key, tool):
            meanings["description"] = _gist(tool.description)
        for part, meaning in meanings.items():
            other = owners.setdefault((part, meaning, part == "name" and tool.effect), tool)
            if other is tool or other.name in tool.description or tool.name in other.description:
                continue
            message = f"`{other.name}` has much the same {part}. Say what sets `{tool.name}` apart."
            yield Finding(("tools", key), message, at_key=True)
            break


@rule(
    "large-tool",
    "warning",
    within="params",
    example=f"""
    - branch: {{description: The shop., enum: [{", ".join(f"shop-{n}" for n in range(1500))}]}}
    + branch: {{description: The shop., type: string, examples: [shop-17]}}
    """,
)
def large_tool(subject: Subject) -> Iterator[Finding]:
    """A tool is too large for a provider, or crowds out the conversation.

    The limits are 4,000 tokens, 1,024 characters of description and 1,000 enum values.
    """
    definitions, _ = compile_tools(list(subject.offered.values()), "openai", Settings())
    for (key, tool), definition in zip(subject.offered.items(), definitions, strict=True):
        if len(tool.description) > _MOST_DESCRIPTION:
            message = f"Azure OpenAI takes {_MOST_DESCRIPTION:,} characters of this. Shorten it."
            yield Finding(subject.at(key, "description"), message)
        if (tokens := estimate_tokens(definition)) > _MOST_TOKENS:
            message = f"`{tool.name}` takes about {tokens:,} tokens. Fix or drop some parameters."
            yield Finding(("tools", key), message, at_key=True)
    for path, node in subject.nodes:
        if len(node.get("enum", ())) > _MOST_VALUES:
            message = f"Strict mode takes {_MOST_VALUES:,} values. Let another tool look them up."
            yield Finding((*path, "enum"), message)


@rule(
    "too-many-tools",
    "warning",
    within="manifest",
    example=f"""
    - tools: {{{", ".join(map(_ITEM.format, range(129)))}}}
    + tools: {{get_item: {{http: GET /item, description: Get the item of the day.}}}}
    """,
)
def too_many_tools(subject: Subject) -> Iterator[Finding]:
    """There are more tools than OpenAI takes in one request."""
    if (count := len(subject.offered)) > (most := DIALECTS["openai"].max_tools or count):
        message = (
            f"OpenAI takes {most} tools, and here are {count:,}. Pick some with `include`, "
            "or let the model search them with `serve` or a Catalog."
        )
        is_document = subject.manifest.linked is subject.manifest.document
        yield Finding(("paths" if is_document else "tools",), message, at_key=True)


def sentences(text: str) -> list[str]:
    return [part for part in _SENTENCE_END.split(text) if any(map(str.isalpha, part))]


def is_verb(word: str) -> bool:
    is_known = word in VERBS or re.sub("^(un|re|de|pre)", "", word) in VERBS
    return is_known or (len(word) > 5 and word.endswith(("ize", "ify")))


def count_uses(text: str) -> int:
    """The most verbs in one list: "find, track or cancel orders", but not "get its tag or link"."""
    most = len({*_CHINESE_VERB.findall(text)})
    for run in _LIST_START.split(text.lower()):
        verbs, has_object = set(), False
        for first, *rest in filter(None, map(str.split, _LIST_JOINT.split(run))):
            # Once a verb has had its object, a word alone is one more object.
            if is_verb(first) and (rest or not has_object):
                verbs.add(first)
                has_object = bool(rest)
        most = max(most, len(verbs))
    return most


def _shorter_name(key: str, tool: Tool) -> str | None:
    """None if the name will do, and nothing if it will not but there is none to offer."""
    method, path = split_route(tool.route or "")
    room = 64 - _HOST_PREFIX - (len(tool.name) - len(key))
    # FastAPI's is the function's name, the path and the method.
    stem = key.removesuffix(re.sub(r"\W", "_", f"{path}_{method.lower()}")) if path else key
    if stem == key and len(key) <= room and not _GENERATED.search(key):
        return None
    if stem != key and "_" in stem and len(stem) <= room:
        return stem
    better = short_name(tool.route) if tool.route else ""
    return better if len(better) <= room and better != key else ""


def _likely_verb(tool: Tool, later_words: list[str]) -> str:
    method = (tool.route or "").partition(" ")[0]
    usual = "get" if tool.effect == "read" else METHOD_VERBS.get(method, "run")
    return next((word for word in later_words if word in SAME_VERB or word == "list"), usual)


def _is_vague(tool: Tool) -> bool:
    if not tool.name.isascii():
        return False  # it is illegal, which says enough
    own = words(tool.name)
    is_bare_verb = len(own) == 1 and (own[0] in SAME_VERB or own[0] in ("list", "send", "set"))
    return is_bare_verb or all(word in EMPTY_WORDS or len(word) < 2 for word in own)


def _is_undescribed(key: str, tool: Tool) -> bool:
    text = tool.description
    is_name = text.isascii() and words(text) in (words(key), ["todo"], ["tbd"])
    return is_name or text == tool.route


def _gist(text: str) -> tuple[str, ...]:
    """The words, with articles gone and each verb in one spelling."""
    pieces = (p for p in _PIECE.findall(text.lower()) if p not in ("a", "an", "the", "的"))
    return tuple(SAME_VERB.get(p) or SAME_VERB.get(p.removesuffix("s"), p) for p in pieces)
