# 把企业自建应用的凭证放进 FEISHU_APP_ID 和 FEISHU_APP_SECRET。应用要开启机器人能力，并申请权限：
# im:chat:readonly、im:message、im:message.group_msg、contact:user.id:readonly、docx:document:readonly。
# 用 Lark 时把 FEISHU_URL 设为 https://open.larksuite.com。本文件没有在真实服务上运行过。
reach: 1
name: feishu
description: 以机器人的身份在飞书里收发消息、查找同事、阅读文档。
prefix: feishu
base_url: ${FEISHU_URL:-https://open.feishu.cn}/open-apis
timezone: Asia/Shanghai
auth:
  type: login
  http: POST /auth/v3/tenant_access_token/internal
  params: {app_id: "${FEISHU_APP_ID}", app_secret: "${FEISHU_APP_SECRET}"}
  token: "{{ data.tenant_access_token }}"
  expires_in: "{{ data.expire }}"

schemas:
  Chat: {type: string, pattern: '^oc_\w+$', description: 群的 chat_id，来自 feishu_list_chats。, examples: [oc_5f1c9a]}
  Message: {type: string, pattern: '^om_\w+$', description: 消息的 message_id。, examples: [om_83d2e7]}
  Text: {type: string, minLength: 1, description: 消息正文。要提醒某人，写 <at user_id="ou_2b7e41"></at>。}

defaults:
  content_type: application/json; charset=utf-8
  # 飞书用非零的 code 表示失败，HTTP 状态多为 400，看不出原因。
  fail_when:
    # 令牌失效：重新登录后再发一次
    - {if: "{{ data.code in [99991663, 99991664, 99991665, 99991666, 99991668, 99991671] }}", kind: auth}
    # 官方 SDK 把 99991400 算作权限错误，但“频控策略”文档写明它是限流。
    - {if: "{{ data.code in [99991400, 99991402, 230020, 11020, 11021] }}", kind: rate_limited}
    - if: "{{ data.code in [99991672, 99991679, 230006, 230027] }}"
      kind: denied
      hint: 应用缺少权限或机器人能力。请用户在开发者后台开通，并发布新版本。
    - {if: "{{ data.code == 230002 }}", kind: denied, hint: 机器人不在这个群里。请用户先把它加进群。}
    - {if: "{{ data.code == 230013 }}", kind: denied, hint: 对方不在应用的可用范围内，或已离职。请告诉用户。}
    - {if: "{{ data.code in [230009, 230026] }}", kind: denied, hint: 只能撤回机器人自己发的、未超过时限的消息。}
    - {if: "{{ data.code == 1770032 }}", kind: denied, hint: 请用户把这篇文档分享给应用。}
    - if: "{{ data.code }}"

tools:
  list_chats:
    description: 列出机器人所在的飞书群和它们的 chat_id。不含单聊。
    http: GET /im/v1/chats
    params:
      page_size: {value: 50}
    paginate: &pages {items: data.items, param: page_token, next: "{{ data.data.page_token if data.data.has_more }}", max_pages: 2}
    summary: '{{ (data.data.items or []) | table("chat_id", "name", "description") }}'
    examples:
      - ask: 机器人在哪些飞书群里？
        args: {}
        request: GET /open-apis/im/v1/chats?page_size=50
        response: {code: 0, data: {has_more: false, items: [{chat_id: oc_5f1c9a, name: 仓储值班, description: 到货与盘点}]}}
        says: oc_5f1c9a|仓储值班|到货与盘点

  list_members:
    description: 列出一个飞书群里成员的姓名和 open_id。不含机器人。
    http: GET /im/v1/chats/{chat_id}/members
    params:
      chat_id: {$ref: "#/schemas/Chat"}
      member_id_type: {value: open_id}
      page_size: {value: 50}
    paginate: *pages
    summary: '{{ (data.data.items or []) | table("name", open_id="member_id") }}'
    examples:
      - ask: 群 oc_5f1c9a 里有谁？
        args: {chat_id: oc_5f1c9a}
        request: GET /open-apis/im/v1/chats/oc_5f1c9a/members?member_id_type=open_id&page_size=50
        response: {code: 0, data: {has_more: false, items: [{member_id: ou_2b7e41, name: 林梅}]}}
        says: 林梅|ou_2b7e41

  list_messages:
    description: 读取一个飞书群的聊天记录，默认从最新的开始。
    http: GET /im/v1/messages
    params:
      chat_id: {$ref: "#/schemas/Chat", wire: container_id}
      start_time: {type: string, format: date-time, prefer: past, wire_format: unix, optional: true, description: 只要这个时刻之后的消息。}
      end_time: {type: string, format: date-time, prefer: past, wire_format: unix, optional: true, description: 只要这个时刻之前的消息。}
      order:
        description: 消息的顺序。
        enum: {ByCreateTimeDesc: 从新到旧, ByCreateTimeAsc: 从旧到新}
        aliases: {倒序: ByCreateTimeDesc, desc: ByCreateTimeDesc, 正序: ByCreateTimeAsc, asc: ByCreateTimeAsc}
        default: ByCreateTimeDesc
        wire: sort_type
      container_id_type: {value: chat}
      page_size: {value: 50}
    paginate: {<<: *pages, max_pages: 1}
    summary: |
      {% for message in data.data.items or [] -%}
      {{ message.message_id }} | {{ message.create_time | date("%Y-%m-%d %H:%M") }} | {{ message.sender.id or "系统" }} | {{ message.msg_type }}
      {{- " | " }}{{ "（已撤回）" if message.deleted else
        ((message.body.content | fromjson).text if message.msg_type == "text" else message.body.content) | line }}
      {%- for person in message.mentions or [] %} | {{ person.key }} 是 {{ person.name | line }}{% endfor %}
      {% endfor %}
    examples:
      - ask: 2027 年 1 月 6 日以来，群 oc_5f1c9a 里聊了什么？
        args: {chat_id: oc_5f1c9a, start_time: "2027-01-06T00:00:00+08:00"}
        request: "GET /open-apis/im/v1/messages?container_id_type=chat&container_id=oc_5f1c9a\
          &start_time=1799164800&sort_type=ByCreateTimeDesc&page_size=50"
        response:
          code: 0
          data:
            has_more: false
            items:
              - message_id: om_83d2e7
                msg_type: text
                create_time: "1799197200000"
                sender: {id: ou_2b7e41}
                body: {content: '{"text":"@_user_1 键盘到货了"}'}
                mentions: [{key: "@_user_1", name: 周远}]
        says: [om_83d2e7 | 2027-01-06 09:00 | ou_2b7e41, 键盘到货了, "@_user_1 是 周远"]

  send_message:
    description: 给一个飞书群或一位同事发文本消息。要回复某条消息，请用 feishu_reply_to_message。
    http: POST /im/v1/messages
    params:
      to:
        type: string
        description: 群的 chat_id、同事的 open_id，或同事的邮箱。不能是姓名。
        pattern: '^(o[cu]_\w+|[^@\s]+@[^@\s]+)$'
        examples: [oc_5f1c9a]
        wire: receive_id
      text: {$ref: "#/schemas/Text", in: none}
      receive_id_type:
        in: query
        value: "{{ 'email' if '@' in args.to else 'chat_id' if args.to.startswith('oc_') else 'open_id' }}"
      msg_type: {value: text}
      content: &content {value: "{{ {'text': args.text} | tojson }}"}  # 飞书要的是一段 JSON 文本，不是对象
    summary: 已发送到 {{ data.data.chat_id }}，message_id 是 {{ data.data.message_id }}。
    examples:
      - ask: 在群 oc_5f1c9a 里说“下午三点盘点”。
        args: {to: oc_5f1c9a, text: 下午三点盘点}
        request:
          line: POST /open-apis/im/v1/messages?receive_id_type=chat_id
          body: {receive_id: oc_5f1c9a, msg_type: text, content: '{"text":"下午三点盘点"}'}
        response: {code: 0, data: {message_id: om_90aa14, chat_id: oc_5f1c9a}}
        says: message_id 是 om_90aa14
      - ask: 用飞书告诉 zhou@example.com“货到了”。
        args: {to: zhou@example.com, text: 货到了}
        request: POST /open-apis/im/v1/messages?receive_id_type=email
        status: 400
        response: {code: 230013}
        fails: denied
        says: 不在应用的可用范围内

  reply_to_message:
    description: 用文本回复一条已有的飞书消息。
    http: POST /im/v1/messages/{message_id}/reply
    params:
      message_id: {$ref: "#/schemas/Message"}
      text: {$ref: "#/schemas/Text", in: none}
      in_thread: {type: boolean, default: false, wire: reply_in_thread, description: 是否以话题的形式回复。}
      msg_type: {value: text}
      content: *content
    summary: 已回复，message_id 是 {{ data.data.message_id }}。
    examples:
      - ask: 回复消息 om_83d2e7：“收到”。
        args: {message_id: om_83d2e7, text: 收到}
        request:
          line: POST /open-apis/im/v1/messages/om_83d2e7/reply
          body: {msg_type: text, content: '{"text":"收到"}', reply_in_thread: false}
        response: {code: 0, data: {message_id: om_90aa15}}
        says: 已回复，message_id 是 om_90aa15

  recall_message:
    description: 撤回机器人自己发出的一条飞书消息。
    http: DELETE /im/v1/messages/{message_id}
    params:
      message_id: {$ref: "#/schemas/Message"}
    summary: 已撤回 {{ args.message_id }}。
    examples:
      - ask: 把消息 om_90aa14 撤回。
        args: {message_id: om_90aa14}
        request: DELETE /open-apis/im/v1/messages/om_90aa14
        response: {code: 0, data: {}}
        says: 已撤回 om_90aa14

  find_users:
    description: 按邮箱或手机号查同事的 open_id。只知道姓名时，请用 feishu_list_members。
    http: POST /contact/v3/users/batch_get_id
    effect: read
    params:
      emails: {type: array, items: {type: string, format: email}, maxItems: 50, optional: true, description: 对方的邮箱。飞书企业邮箱查不到。}
      mobiles:
        type: array
        items: {type: string, pattern: '^\+?[0-9]{7,15}$'}
        maxItems: 50
        optional: true
        description: 对方的手机号。中国大陆以外的要带 + 和区号。
        examples: [["13800138000"]]
      user_id_type: {value: open_id, in: query}
    summary: |
      {% for user in data.data.user_list or [] -%}
      {{ user.email or user.mobile }}：{{ user.user_id or "没有找到，或不在应用的通讯录范围内" }}
      {% endfor %}
    examples:
      - ask: 查一下 mei@example.com 和 13800138000 的飞书 ID。
        args: {emails: [mei@example.com], mobiles: ["13800138000"]}
        request:
          line: POST /open-apis/contact/v3/users/batch_get_id?user_id_type=open_id
          body: {emails: [mei@example.com], mobiles: ["13800138000"]}
        response: {code: 0, data: {user_list: [{email: mei@example.com, user_id: ou_2b7e41}, {mobile: "13800138000"}]}}
        says: [mei@example.com：ou_2b7e41, 13800138000：没有找到]

  read_document:
    description: 读取一篇飞书文档的纯文本。只支持链接里带 /docx/ 的文档，不支持表格和知识库链接。
    http: GET /docx/v1/documents/{document_id}/raw_content
    params:
      document_id: {type: string, pattern: "^[A-Za-z0-9]+$", description: 链接里 /docx/ 后面的那一段。, examples: [Qm4TdW8kLo2xYbNc7RfHs1Ve9Za]}
    select: data.content
    examples:
      - ask: https://example.feishu.cn/docx/Qm4TdW8kLo2xYbNc7RfHs1Ve9Za 里写了什么？
        args: {document_id: Qm4TdW8kLo2xYbNc7RfHs1Ve9Za}
        request: GET /open-apis/docx/v1/documents/Qm4TdW8kLo2xYbNc7RfHs1Ve9Za/raw_content
        response: {code: 0, data: {content: "盘点须知\n先清点高层货架。\n"}}
        says: 先清点高层货架。
