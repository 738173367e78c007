"""Infer how an operation is paged, and how it reports a failure, from the shape of its answer.

The names of the fields around a page's rows are in `core/envelope.py`. Patterns are kept as text,
for `re` to compile when a document first needs one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Literal, NamedTuple, cast

from reach_manifest.core.envelope import Role, holds_paging, is_aside, role_of
from reach_manifest.core.routes import PLACEHOLDER, split_route
from reach_manifest.core.schema import ref_name, resolve, type_of, types
from reach_manifest.core.text import squashed, words
from reach_manifest.core.tool import SKIP_ROWS
from reach_manifest.importers import Conversion, Inference, Node, Response, listed, mapping, text
from reach_manifest.importers.dates import Guess

ParamRole = Literal["size", "page", "offset", "cursor", "last_id"]

# Each matches a whole name, in lower case and without separators. The first that matches counts.
_PARAMS: dict[ParamRole, str] = {
    "size": "(page)?(size|limit|len|length|rows)|(results|items|hits|count)?perpage|count|top|take"
    "|max(results?(count)?|items|count|keys)?|num|每页.*",
    "page": "(cur|curr|current)?page(no|num|number|index|idx|now|current)?|current|pn?|页码|当前页",
    "offset": "(page|result)?offset|skip(count)?|start(at|index|row|position)?|from|begin"
    "|first(result)?",
    "last_id": "start(ing)?after(id)?|(after|last|since)id",
    "cursor": "(next)?(page|paging|pagination|start|continuation|skip|scroll)?(cursor|token|marker)"
    "|(page|search)?after|aftercursor|continu(e|ation)|next(page|key|id|openid)?|scrollid|bookmark"
    "|(page|(exclusive)?start)key",
}
_ANY_PARAM = "|".join(f"(?P<{role}>{names})" for role, names in _PARAMS.items())
# For a parameter whose name says nothing.
_DESCRIBED_AS = (
    r"(?i)(?P<page>^(the )?(current )?page (number|index)\b|^(当前)?页[码数]|^第几页)"
    r"|(?P<offset>^(the )?number of \w+ to skip)"
    r"|(?P<cursor>pagination (cursor|token)|分页(游标|标记))"
)
_BACKWARDS = "before(id)?|(max|until)id"
# These mean paging only as a number, beside a page size or when their description says so.
_WEAK_NAMES = frozenset({"p", "pn", "current", "start", "from", "begin", "first", "startat"})
_SAYS_PAGING = (
    r"(?i)paginat|paging|\bpaged\b|result|\b(item|record|row|entr(y|ie)|element)s?\b"
    r"|\b(the|a|of) list|collection|(number of|how many) \w+ to skip|分页|页码|第几页|条|记录"
)
# A description in these words alone names nothing else that the parameter could be about.
_PLAIN_WORDS = (
    "the|an?|of|to|for|from|at|on|with|in|is|be|if|or|and|this|which|what|where|pages?|number|no|num"
    "|index|offset|skip|start(s|ing)?|first|current|next|(return|fetch|request|show|load)(ed)?|get"
    "|retrieved?|display|view|defaults?|optional|zero|one|based|indexed|specif(y|ic|ies)|min|max"
)
_SAYS_MEASURE = (
    r"(?i)\b(bytes?|characters?|pixels?|utc|gmt|time ?zone|clock|(milli)?seconds?|minutes?|hours?"
    r"|days?|weeks?|months?|years?|degrees?|dates?|time(stamp)?|\w*(grams|meters))\b"
    r"|时区|字节|秒|时间|日期"
)
_SAYS_OTHER = _SAYS_MEASURE + (
    r"|\b(book|pdf|document|file|wiki|chapter|web ?(page|site)|url|lines?|slide|scan|video|audio"
    r"|map|image|text|article|manual|id|whose|cache)\b|文档|文件|书"
)
_FIRST_PAGE = (
    r"(?i)\b(0|1|zero|one)[- ](?:based|indexed|relative)|\((0|1)\.\.N\)|从第? ?(0|1)(?!\d)"
    r"|(?:start|begin|count)\w* (?:at|from|with) (?:page |index )?`?(0|1|zero|one)\b"
    r"|first page is (?:page )?`?(0|1)\b|defaults?(?: value)?(?: is| to|:)? `?(0|1)\b"
    r"|默认[为值是:： ]*(0|1)(?!\d)"
)
_ROWS = (
    "items|results?|data(list)?|records|rows|(page)?list|content|values?|entries|hits|edges|nodes"
    "|(hydra)?members?|objects|elements|collection|resources|docs"
)
_NEXT_HEADERS = "(x)?(ms)?(next(page)?(cursor|token)|continuation(token)?|(next)?cursor)"
_MOST_DEPTH = 3
_MOST_FIELDS = 200  # at each depth, and as many items of a sample
_WRAPPER_FIELDS = 24  # an object with more than this is a record, and wraps no page
_LONGEST_PROSE = 1_000

_FLAGS = "(is)?success|succeeded|ok"
_CODES = "(err(or)?|ret(urn)?|res(ult|p|ponse)?|status|biz)?code|errno|ret|status"
_MESSAGES = "(err(or)?|ret(urn)?|res(ult|p|ponse)?|status)?(msg|message)|error|errinfo"
_TRIMMINGS = f"{_FLAGS}|{_CODES}|{_MESSAGES}|object|kind|(request|trace)id|timestamp"
_PAYLOADS = ("data", "result", "payload", "body", "obj", "rows")
_SUCCESS = r"(?:(?<![不未])成功|正常|(?<![a-z])(?<!not )(?:success\w*|succeeded|ok|no error)\b)"
# "0 表示成功", "200: OK", "0 on success", "非 0 表示失败"; and then "成功：0", "success is 0".
_SUCCESS_CODE = (
    rf"(?i)(?<![\w.非])(?<!非 )(\d{{1,6}})[^\d,，;；。.\n]{{0,14}}?{_SUCCESS}"
    r"|(?:非|non-?|not |other than )\s*(?:0|zero)[^\d,，;；。.\n]{0,24}?(?:失败|错误|异常|fail|err)"
)
_SUCCESS_THEN_CODE = rf"(?i){_SUCCESS}(?:标记|时|为|是|返回|[ :：=]|is|returns)*(\d{{1,6}})(?!\d)"
_UNFINISHED_CODE = (
    r"(?i)(?<![\w.])(\d{1,6})[\s:：=\-–`*)]*(?:表示|为|means |if |when )?"
    r"(?:(?:pending|processing|in progress|queued|accepted|created)\b(?! (?:error|fail))"
    r"|处理中|进行中|排队|待处理|已?受理(?!失败)|已创建)"
)
_OF_A_CALL = (
    r"(?i)succe|fail|error|request|call|operation|response|status|result|^\W*(ok|true)\b"
    r"|成功|失败|请求|响应|状态|结果"
)

_READS = (
    "get|list|search|query|find|filter|count|fetch|lookup|describe|pag(ed?|inate)|retrieve|history"
)
_CHANGES = (
    "(creat|updat|delet|remov|sav|generat|replac)es?|(add|edit|mark|start|run|send|import|upload"
    "|insert|clear|reset|cancel|submit|register|pin|renew|rebuild|set|put)s?"
    "|new|token|login|auth|code|captcha"
)
_READS_IN_CHINESE = "查询|搜索|分页|列表|获取"
_CHANGES_IN_CHINESE = "新增|添加|创建|修改|更新|删除|保存|提交|发送|导入|验证码"


class _Param(NamedTuple):
    """A parameter whose name suggests paging."""

    name: str
    entry: Node
    kinds: set[str]

    @property
    def wire(self) -> str:
        return str(self.entry.get("wire", self.name))

    @property
    def description(self) -> str:
        return text(self.entry.get("description"))[:_LONGEST_PROSE]

    @property
    def is_weak(self) -> bool:
        return squashed(self.wire) in _WEAK_NAMES

    @property
    def is_plainly_described(self) -> bool:
        said = words(self.description)
        return all(_is_named(word, _PLAIN_WORDS) or word in self.wire.lower() for word in said)


class _Field(NamedTuple):
    """A field of an answer, or with no path the answer itself."""

    path: tuple[str, ...]
    schema: Node

    @property
    def name(self) -> str:
        return self.path[-1] if self.path else ""

    @property
    def kinds(self) -> set[str]:
        declared = listed(self.schema.get("type")) or [self.schema.get("type")]
        implied = {"items": "array", "properties": "object"}
        return {*map(text, declared), *(implied[k] for k in implied if k in self.schema)} - {
            "",
            "null",
        }

    @property
    def role(self) -> Role | None:
        """The `href` of `_links.next`, and the `after` of `paging.next`, lead on too."""
        outer = role_of(self.path[-2]) if len(self.path) > 1 else None
        if outer == "next" and _is_named(self.name, "href|url|link|after|cursor|token|offset"):
            return "next"
        return None if outer in ("next", "previous") else role_of(self.name)

    @property
    def expression(self) -> str:
        return "data" + "".join(map(_step, self.path))

    def __str__(self) -> str:
        return f"`{'.'.join(self.path)}`"


_Params = dict[ParamRole, _Param]


def infer_answer(tool: Node, conversion: Conversion, name: str, defaults: Node) -> list[Inference]:
    """Add `paginate` and `fail_when` to a tool, in place, unless a person has written them.

    `name` is the one that the conversion gave it, and `defaults` are the manifest's.
    """
    entry, response = defaults | tool, conversion.responses[name]()
    guesses = {}
    if "fail_when" not in entry:
        guesses["failure flags"] = _failure_flag(response)
    is_read = entry["effect"] == "read" if "effect" in entry else tool["http"].startswith("GET ")
    if is_read and "paginate" not in entry:
        guesses["pagination"] = paging(tool, response, conversion.data.get("schemas", {}))
    found = []
    for kind, guess in guesses.items():
        if guess:
            tool |= guess.keys
            found.append(Inference(("tools", name, *guess.keys), kind, guess.evidence))
    return found


def paging(tool: Node, response: Response, shared: Node) -> Guess | None:
    """The `paginate` of a tool that reads, if its parameters and its answer show how it pages."""
    params = _paging_params(tool, shared)
    has_link = "link" in map(str.lower, response.headers)
    has_link = has_link or any("link header" in p.description.lower() for p in params.values())
    top = mapping(_resolved(response, response.schema).get("properties"))
    may_link = has_link or (len(top) <= _WRAPPER_FIELDS and any(map(_may_hold_next, top)))
    if SKIP_ROWS in tool.get("params", ()) or not (may_link or params.keys() - {"size"}):
        return None
    page = _Page(response, tool["http"])
    # Where the document shows no list at all, the rows are looked for at each call.
    if page.rows is None and (page.lists or not (has_link or len(params) > 1)):
        return None
    if has_link and (params or page.rows):
        guess: Guess | None = Guess({"next": "link"}, "the answer has a Link header")
    else:
        # The URL that a POST's answer gives may want another method.
        guess = _by_url(page, params) if tool["http"].startswith("GET ") else None
        guess = guess or _by_cursor(page, params, tool) or _by_count(page, params)
    if guess is None:
        return None
    items = {"items": ".".join(page.rows.path)} if page.rows and page.rows.path else {}
    rule = items | guess.keys | {"max_pages": 1, "inferred": True}
    return Guess({"paginate": rule}, guess.evidence)


def looks_like_a_read(name: str, tool: Node) -> bool:
    """Whether a POST seems only to search or list. A person decides, as it would waive approval."""
    method, path = split_route(tool.get("http", ""))
    if method != "POST" or "effect" in tool:
        return False
    summary = tool.get("description", "").partition(". ")[0].partition("。")[0]
    segment = words(re.split("[/:]", PLACEHOLDER.sub("", path).rstrip("/"))[-1])
    own, said = words(name), words(summary.replace(path, ""))
    verbs = (*own[:1], *said[:1])
    # Beside a path that ends in `/filter`, the `run` of `read_flow_runs` is only a noun.
    ends_in_read = len(segment) == 1 and _is_named(segment[0], _READS)
    suspects = verbs if ends_in_read else (*own, *segment, *said[:4])
    if any(_is_named(word, _CHANGES) for word in suspects) or re.search(
        _CHANGES_IN_CHINESE, summary
    ):
        return False
    says_read = any(_is_named(verb, _READS) for verb in (*verbs, *segment[:1], *segment[-1:]))
    return says_read or bool(re.search(_READS_IN_CHINESE, summary))


@lru_cache(maxsize=4096)
def param_role(wire: str) -> ParamRole | None:
    """What a parameter of this name does in paging. `a.page` and `a[page]` count too."""
    spellings = (squashed(wire), squashed(re.split(r"[.\[]", wire)[-1]))
    found = next(filter(None, (re.fullmatch(_ANY_PARAM, each) for each in spellings)), None)
    return cast(ParamRole, found.lastgroup) if found else None


def schema_of(*samples: object, levels: int = 24) -> Node:
    """A schema that fits some sample answers, for an operation that declares none."""
    if not levels:
        return {}
    samples = samples[:_MOST_FIELDS]
    schema: Node = {"type": [*dict.fromkeys(map(type_of, samples))]}
    if records := [sample for sample in samples if isinstance(sample, dict)]:
        columns = defaultdict(list)
        for record in records:
            for key, item in islice(record.items(), _MOST_FIELDS):
                columns[key].append(item)
        schema["required"] = [key for key, cells in columns.items() if len(cells) == len(records)]
        schema["properties"] = {
            key: schema_of(*cells, levels=levels - 1)
            for key, cells in islice(columns.items(), _MOST_FIELDS)
        }
    lists = (sample[:_MOST_FIELDS] for sample in samples if isinstance(sample, list))
    if items := [item for held in lists for item in held]:
        schema["items"] = schema_of(*items, levels=levels - 1)
    if texts := [sample for sample in samples if isinstance(sample, str)]:
        schema["example"] = texts[0]
        if all(re.fullmatch(r"-?[0-9]+\.[0-9]+", each) for each in texts):
            schema["format"] = "decimal"
    return schema


def _paging_params(tool: Node, shared: Node) -> _Params:
    """The best parameter for each role. One that a person has fixed cannot pick a page."""
    found: _Params = {}
    for name, entry in tool.get("params", {}).items():
        role = param_role(entry.get("wire", name)) or _described_role(entry.get("description", ""))
        if not role or entry.get("in") == "payload":
            continue
        schema = resolve(entry, shared) if ref_name(entry.get("$ref", "")) in shared else entry
        branches = [schema, *map(mapping, schema.get("anyOf", ()))]
        kinds = {kind for branch in branches for kind in types(branch)}
        is_date = any("wire_format" in b or "date" in b.get("format", "") for b in branches)
        is_taken = is_date or "enum" in schema or entry.get("value") is not None
        if kinds & {"boolean", "array", "object"} or (is_taken and role != "size"):
            continue
        if role not in found or found[role].is_weak or not param_role(found[role].wire):
            found[role] = _Param(name, entry, kinds)
    return found


@lru_cache(maxsize=1024)
def _described_role(description: str) -> ParamRole | None:
    has_clue = any(clue in description for clue in ("age ", "skip", "agination", "页"))
    found = re.search(_DESCRIBED_AS, description[:_LONGEST_PROSE]) if has_clue else None
    return cast(ParamRole, found.lastgroup) if found else None


class _Page:
    """An answer, seen as some rows and the fields around them."""

    def __init__(self, response: Response, route: str) -> None:
        self.response = response
        root = _Field((), _resolved(response, response.schema))
        self.fields = _fields(response, root)
        self.lists = [field for field in (root, *self.fields) if "array" in field.kinds]
        self.rows = self._rows(route)

    def with_role(self, role: Role) -> list[_Field]:
        kinds = {"boolean"} if role in ("has_more", "is_last") else {"string", "integer", "number"}
        fields = (field for field in self.fields if field.role == role)
        return [field for field in fields if not field.kinds or kinds & field.kinds]

    @property
    def is_envelope(self) -> bool:
        """Whether it says anything about rows that it does not hold."""
        roles: tuple[Role, ...] = ("next", "has_more", "is_last", "total", "pages")
        headers = " ".join(self.response.headers).lower()
        return any(map(self.with_role, roles)) or "total" in headers or "page" in headers

    @property
    def is_only_rows(self) -> bool:
        """Whether it holds nothing else that a record would, such as a title or a text."""
        return all(
            field.role or field.kinds & {"array", "object"} or _is_named(field.name, _TRIMMINGS)
            for field in self.fields
            if len(field.path) == 1
        )

    def while_more(self, value: str, *more_flags: _Field) -> str:
        """An expression that gives a value only while the answer says that more rows follow."""
        if flags := [*self.with_role("has_more"), *more_flags]:
            return _template(f"{value} if {flags[0].expression}")
        if flags := self.with_role("is_last"):
            return _template(f"{value} if not {flags[0].expression}")
        return _template(value)

    def _rows(self, route: str) -> _Field | None:
        """The list that is most like a page's rows, unless another is as much so."""
        if self.lists and not self.lists[0].path:
            return self.lists[0]
        subjects = squashed(PLACEHOLDER.sub("", route))

        def rank(field: _Field) -> tuple[bool, bool, bool, bool, int]:
            item = _resolved(self.response, field.schema.get("items"))
            return (
                not any(map(is_aside, field.path)) and not holds_paging(field.name),
                _is_named(field.name, _ROWS),
                squashed(field.name).removesuffix("s") in subjects,
                "properties" in item or item.get("type") == "object",
                -len(field.path),
            )

        # `items` has dots for nesting, so it cannot name a field that has one.
        ranked = [(rank(field), field) for field in self.lists if "." not in "".join(field.path)]
        ranked.sort(key=lambda pair: pair[0], reverse=True)
        if not ranked or (len(ranked) > 1 and ranked[0][0] == ranked[1][0]):
            return None
        (is_plain, _, is_subject, *_), best = ranked[0]
        return best if is_plain or is_subject or best.name == "page" else None


def _by_url(page: _Page, params: _Params) -> Guess | None:
    """A field with the next page's URL. If no parameter picks a page, `next` can only be that."""
    for field in page.with_role("next"):
        schema = field.schema
        said = f"{' '.join(field.path)} {schema.get('format')} {schema.get('description')}"
        samples = map(text, [schema.get("example"), *listed(schema.get("examples"))])
        is_url = (
            re.search(r"(?i)ur[il]|link|href|hydra", said)
            or any(sample.startswith(("http://", "https://", "/", "?")) for sample in samples)
            or (field.name == "next" and params.keys() <= {"size"})
        )
        if is_url and field.kinds <= {"string"}:
            return Guess({"next": _template(field.expression)}, f"{field} is the next page's URL")
    return None


def _by_cursor(page: _Page, params: _Params, tool: Node) -> Guess | None:
    """A value of the answer that is sent back as it is."""
    if param := params.get("cursor") or params.get("last_id"):
        found = _cursor_for(page, param)
        if not found and page.rows and _takes_last_id(page, param, tool, "size" in params):
            found = f"{page.rows.expression}[-1].id", "the last row's id"
    else:
        param, found = _cursor_by_another_name(page, params, tool)
    if not (param and found):
        return None
    keys = {"param": param.name, "next": page.while_more(found[0])}
    return Guess(keys, f"`{param.wire}` takes {found[1]}")


def _cursor_for(page: _Page, param: _Param) -> tuple[str, str] | None:
    """The expression for a cursor's next value, and what that is, in words."""
    name = squashed(param.wire)
    fields = page.with_role("next")
    if name == "token" and not fields:
        return None  # then it is a credential
    fields += [field for field in page.with_role("cursor") if squashed(field.name) != "startcursor"]
    fields += [f for f in page.fields if squashed(f.name) in (name, f"next{name}", "lastid")]
    if fields:
        # Beside `next_cursor`, a `cursor` is the present page's.
        best = max(fields, key=lambda f: (f.role == "next", name in squashed(f.name)))
        return best.expression, str(best)
    if header := next((h for h in page.response.headers if _is_named(h, _NEXT_HEADERS)), None):
        return f"headers{_step(header.lower())}", f"the {header} header"
    return None


def _cursor_by_another_name(
    page: _Page, params: _Params, tool: Node
) -> tuple[_Param | None, tuple[str, str] | None]:
    """Text that goes both ways: `position` and `next_position`, or `offset` and `offset`."""
    texts = {squashed(field.name): field for field in page.fields if "string" in field.kinds}
    for name, entry in tool.get("params", {}).items():
        param = _Param(name, entry, {*types(entry)})
        if "string" not in param.kinds or "enum" in entry or entry.get("value") is not None:
            continue
        own = squashed(param.wire)
        field = texts.get(f"next{own}")
        if own == "offset" and not page.is_envelope:
            field = texts.get(own)
        if param.is_weak and "page" not in params:  # as text, `from` can be no count
            field = field or next((f for f in texts.values() if f.role == "next"), None)
        if field and field.role:
            return param, (field.expression, str(field))
    return None, None


def _takes_last_id(page: _Page, param: _Param, tool: Node, has_size: bool) -> bool:
    item = _resolved(page.response, page.rows and page.rows.schema.get("items"))
    if "properties" in item and "id" not in mapping(item["properties"]):
        return False
    name = squashed(param.wire)
    if name not in ("after", "marker", "sinceid"):
        return param_role(param.wire) == "last_id"
    if page.with_role("has_more"):
        return not re.search(_SAYS_MEASURE, param.description)
    # Beside `before` or `max_id` the newest rows may come first, and `after` leads back to them.
    goes_both_ways = any(_is_named(other, _BACKWARDS) for other in tool["params"])
    says_id = not param.description or re.search(r"(?i)\bid\b", param.description)
    return has_size and bool(says_id) and not goes_both_ways


def _by_count(page: _Page, params: _Params) -> Guess | None:
    """A page number, or an offset in rows."""
    for role in ("page", "offset"):
        if (param := params.get(role)) and (support := _support(param, page, params.get("size"))):
            break
    else:
        return None
    counts_pages = role == "page" or re.search(r"(?i)page (number|index)|页码", param.description)
    if not (counts_pages or page.rows):
        return None
    step = f"({page.rows.expression} | length)" if page.rows and not counts_pages else "1"
    is_text = "string" in param.kinds
    first = re.search(_FIRST_PAGE, param.description)
    if first and param.entry.keys().isdisjoint(("default", "server_default")):
        number = int(first[first.lastindex or 0].lower() in ("1", "one"))
        param.entry["server_default"] = str(number) if is_text else number
    value = f"args{_step(param.name)}{' | int' if is_text else ''} + {step}"
    keys = {"param": param.name, "next": page.while_more(value, *page.with_role("next"))}
    return Guess(keys, f"`{param.wire}` counts {'pages' if counts_pages else 'rows'}, {support}")


def _support(param: _Param, page: _Page, size: _Param | None) -> str | None:
    """Why a parameter seems to pick rows, and not the page of a book or a time zone's offset."""
    says_paging = re.search(_SAYS_PAGING, param.description)
    says_other = re.search(_SAYS_OTHER, param.description)
    # "The number of days to skip in the results" has both, and is about what it names first.
    if says_other and not (says_paging and says_paging.start() < says_other.start()):
        is_plainly_paged = size and page.is_envelope and not param.is_weak
        if not is_plainly_paged or re.search(_SAYS_MEASURE, param.description):
            return None
    is_count = says_paging or (size and param.is_plainly_described)
    if param.is_weak and not (param.kinds & {"integer", "number"} and is_count):
        return None
    if size:
        return f"beside `{size.wire}`"
    if page.is_envelope:
        return "and the answer says whether more follow"
    if says_paging:
        return "by its description"
    return "and the answer is a list" if page.is_only_rows and param.is_plainly_described else None


def _failure_flag(response: Response) -> Guess | None:
    """A field of an envelope by which an answer of 200 says that the call failed."""
    fields = mapping(_resolved(response, response.schema).get("properties"))
    # Beside an id, `success` or `code` is a fact about a record, such as a build.
    if len(fields) > _WRAPPER_FIELDS or "id" in fields:
        return None
    if not (message := next((name for name in fields if _is_named(name, _MESSAGES)), None)):
        return None
    is_envelope = len(fields) <= 3 or not fields.keys().isdisjoint(_PAYLOADS)
    for name, written in fields.items():
        schema = _resolved(response, written)
        is_code = _is_named(name, _CODES) and (is_envelope or name not in ("code", "status"))
        if is_envelope and _is_named(name, _FLAGS) and _tells_of_the_call(schema):
            test, evidence = "== false", f"the answer has `{name}` beside `{message}`"
        elif is_code and (codes := _success_codes(text(schema.get("description")))):
            # As numbers and as text, since documents often mistake the one for the other.
            spelled = ", ".join(f'{int(code)}, "{code}"' for code in codes)
            test, evidence = f"not in [{spelled}, null]", f"`{name}` is {codes[0]} on success"
        else:
            continue
        rule = {"if": f"data{_step(name)} {test}", "message": f"data{_step(message)}"}
        return Guess({"fail_when": {key: _template(rule[key]) for key in rule}}, evidence)
    return None


def _tells_of_the_call(flag: Node) -> bool:
    """Unlike an `ok` that is "whether the name is free", where false is a good answer."""
    said = text(flag.get("description"))[:_LONGEST_PROSE]
    return _Field((), flag).kinds == {"boolean"} and bool(not said or re.search(_OF_A_CALL, said))


def _success_codes(prose: str) -> list[str]:
    prose = prose[:_LONGEST_PROSE]
    digit, word = re.search(r"[0-9]|zero", prose), re.search(f"(?i){_SUCCESS}", prose)
    codes = []
    if digit and word and word.start() < digit.start():
        codes = re.findall(_SUCCESS_THEN_CODE, prose, re.ASCII)
    codes = codes or [code or "0" for code in re.findall(_SUCCESS_CODE, prose, re.ASCII)]
    if codes:  # to report "2: pending" as a failure would have the model send the write again
        codes += re.findall(_UNFINISHED_CODE, prose, re.ASCII)
    return list(dict.fromkeys(codes))


@lru_cache(maxsize=4096)
def _is_named(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, squashed(name)))


@lru_cache(maxsize=4096)
def _may_hold_next(name: str) -> bool:
    return role_of(name) == "next" or holds_paging(name) or name == "hydra:view"


def _fields(response: Response, root: _Field) -> list[_Field]:
    """The fields of an answer and of the objects that it wraps, the outermost first."""
    found: list[_Field] = []
    level = [root]
    for _ in range(_MOST_DEPTH):
        children = (field for holder in level for field in _children(response, holder))
        level = list(islice(children, _MOST_FIELDS))
        found += level
    return found


def _children(response: Response, holder: _Field) -> Iterator[_Field]:
    fields = mapping(holder.schema.get("properties"))
    is_wrapper = len(fields) <= _WRAPPER_FIELDS
    for name, schema in fields.items():
        if is_wrapper or _may_hold_next(name) or role_of(name) or _is_named(name, _ROWS):
            yield _Field((*holder.path, name), _resolved(response, schema))


def _resolved(response: Response, schema: object) -> Node:
    """A union with null stands for its other branch."""
    node = response.resolve(schema)
    if "anyOf" not in node and "oneOf" not in node:
        return node
    branches = [b for b in listed(node.get("anyOf") or node.get("oneOf")) if b != {"type": "null"}]
    return response.resolve(branches[0]) | node if len(branches) == 1 else node


def _template(expression: str) -> str:
    return "{{ " + expression + " }}"


def _step(name: str) -> str:
    """A field in an expression. Its name is a document's text, and must stay a string."""
    if re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        return f".{name}"
    escaped = "".join(c if c.isalnum() or c in " _.@:-" else f"\\U{ord(c):08x}" for c in name)
    return f'["{escaped}"]'
