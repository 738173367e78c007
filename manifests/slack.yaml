# Set SLACK_BOT_TOKEN to a bot's token with the scopes channels:read, channels:history, chat:write,
# reactions:write, users:read and users:read.email; for private channels, groups:read and
# groups:history too. Not run against the real service.
reach: 1
name: slack
description: Read and write in a Slack workspace, as a bot.
prefix: slack
base_url: https://slack.com/api
auth: {type: bearer, token: "${SLACK_BOT_TOKEN}"}

schemas:
  Channel:
    type: string
    description: The channel's id, which a private one needs.
    pattern: ^[CDG][A-Z0-9]{2,}$
    examples: [C07SHOP42]
  Ts: {type: string, pattern: '^[0-9]+\.[0-9]{6}$', examples: ["1799226000.000200"]}

defaults:
  content_type: application/json; charset=utf-8
  # Slack answers a failure with 200 and an `error`.
  fail_when:
    - if: "{{ data.error in ['not_authed', 'invalid_auth', 'account_inactive', 'token_revoked', 'token_expired'] }}"
      kind: auth
    - if: "{{ data.error == 'missing_scope' }}"
      kind: denied
      hint: Tell the user that the Slack app needs the scope {{ data.needed }}.
    - {if: "{{ data.error in ['ratelimited', 'rate_limited'] }}", kind: rate_limited}
    - {if: "{{ data.error in ['internal_error', 'fatal_error', 'service_unavailable'] }}", kind: upstream}
    - if: "{{ data.error == 'not_in_channel' }}"
      kind: denied
      hint: Ask the user to invite the bot to the channel.
    - if: "{{ data.error == 'channel_not_found' }}"
      kind: not_found
      hint: Take the id from slack_list_channels. A private channel is hidden until the bot is invited.
    - if: "{{ data.error in ['thread_not_found', 'message_not_found'] }}"
      kind: not_found
      hint: Copy the ts from slack_read_channel, with every digit.
    - if: "{{ data.error in ['user_not_found', 'users_not_found'] }}"
      kind: not_found
      hint: Ask the user whom they mean.
    - {if: "{{ data.error == 'already_reacted' }}", hint: The reaction is already there. Nothing more is needed.}
    - {if: "{{ data.error == 'cant_delete_message' }}", kind: denied, hint: The bot can delete only its own messages.}
    - if: "{{ data.error }}"

tools:
  list_channels:
    description: List Slack's channels with their ids. The bot can read only those of which it is a member.
    http: GET /conversations.list
    params:
      kind:
        description: Which channels to list.
        enum: {public_channel: Open to all, private_channel: Private ones that the bot is in}
        aliases: {public: public_channel, private: private_channel}
        default: public_channel
        wire: types
      exclude_archived: {value: true}
      limit: {value: 200}
    paginate: {items: channels, param: cursor, next: "{{ data.response_metadata.next_cursor }}"}
    summary: |
      {% for channel in data.channels -%}
      {{ channel.id }} #{{ channel.name }}{{ " (member)" if channel.is_member }} {{ channel.purpose.value | default("") | truncate(60) | line }}
      {% endfor %}
    examples:
      - ask: Which Slack channels are there?
        args: {}
        request: GET /api/conversations.list?types=public_channel&exclude_archived=true&limit=200
        response:
          ok: true
          channels: [{id: C07SHOP42, name: shop, is_member: true, purpose: {value: Orders and stock}}]
          response_metadata: {next_cursor: ""}
        says: "C07SHOP42 #shop (member) Orders and stock"

  read_channel:
    description: Read a Slack channel's messages, newest first. For the replies under one, use slack_read_thread.
    http: GET /conversations.history
    params:
      channel: &channel
        $ref: "#/schemas/Channel"
        lookup: &by_name {call: list_channels, match: name, value: id}
      since: {type: string, format: date-time, prefer: past, wire: oldest, wire_format: unix, optional: true, description: Only messages after this.}
      until: {type: string, format: date-time, prefer: past, wire: latest, wire_format: unix, optional: true, description: Only messages before this.}
      # Given a start and no end, Slack begins with the oldest page.
      no_end: {value: "{{ 9999999999 if args.since and not args.until }}", wire: latest}
      limit: {value: 50}
    # One page a call, since Slack gives some apps very few of these requests.
    paginate: &messages {items: messages, param: cursor, next: "{{ data.response_metadata.next_cursor }}", max_pages: 1}
    template: slack.j2
    examples:
      - ask: What was said in C07SHOP42 since midnight UTC on 6 January 2027?
        args: {channel: "#shop", since: "2027-01-06T00:00:00Z"}
        request: GET /api/conversations.history?channel=C07SHOP42&oldest=1799193600&latest=9999999999&limit=50
        response: {ok: true, messages: [{ts: "1799226000.000200", user: U05MEI77, text: Keyboards are back., reply_count: 1}]}
        says: "ts 1799226000.000200 | 2027-01-06 09:00 | U05MEI77 | replies: 1 | Keyboards are back."
      - ask: Catch me up on C09BOARD1.
        args: {channel: C09BOARD1}
        request: GET /api/conversations.history?channel=C09BOARD1&limit=50
        response: {ok: false, error: not_in_channel}
        fails: denied
        says: invite the bot

  read_thread:
    description: Read one Slack message and the replies under it, oldest first.
    http: GET /conversations.replies
    params:
      channel: *channel
      ts: {$ref: "#/schemas/Ts", description: The ts of the thread's first message.}
      limit: {value: 50}
    paginate: *messages
    template: slack.j2
    examples:
      - ask: Show the replies to 1799226000.000200 in C07SHOP42.
        args: {channel: C07SHOP42, ts: "1799226000.000200"}
        request: GET /api/conversations.replies?channel=C07SHOP42&ts=1799226000.000200&limit=50
        response:
          ok: true
          messages:
            - {ts: "1799226000.000200", user: U05MEI77, text: Keyboards are back., reply_count: 1}
            - {ts: "1799226300.000900", user: U02RAVI8, text: "How many?"}
        says: U02RAVI8 | How many?

  post_message:
    description: Post a Slack message to a channel, a thread or one person.
    http: POST /chat.postMessage
    params:
      channel:
        type: string
        description: A person's id for a direct message, or a channel's id, which a private one needs.
        pattern: ^[CDGUW][A-Z0-9]{2,}$
        lookup: *by_name
        examples: [C07SHOP42]
      text:
        type: string
        minLength: 1
        maxLength: 40000  # Slack would cut a longer one
        description: "In Slack's markup: *bold*, <https://example.com|a link>, <@U05MEI77> to mention."
      thread_ts: {$ref: "#/schemas/Ts", optional: true, description: "To reply in a thread, the ts of its first message."}
    summary: Posted in {{ data.channel }} as ts {{ data.ts }}.
    examples:
      - ask: Answer "Forty." in the thread 1799226000.000200 of C07SHOP42.
        args: {channel: C07SHOP42, text: Forty., thread_ts: "1799226000.000200"}
        request: {line: POST /api/chat.postMessage, body: {channel: C07SHOP42, text: Forty., thread_ts: "1799226000.000200"}}
        response: {ok: true, channel: C07SHOP42, ts: "1799226420.001300"}
        says: Posted in C07SHOP42 as ts 1799226420.001300.

  delete_message:
    description: Delete a Slack message that the bot itself posted.
    http: POST /chat.delete
    effect: destructive
    params:
      channel: *channel
      ts: {$ref: "#/schemas/Ts", description: The message's ts.}
    summary: Deleted ts {{ data.ts }}.
    examples:
      - ask: Take back your message 1799226420.001300 in C07SHOP42.
        args: {channel: C07SHOP42, ts: "1799226420.001300"}
        request: {line: POST /api/chat.delete, body: {channel: C07SHOP42, ts: "1799226420.001300"}}
        response: {ok: true, channel: C07SHOP42, ts: "1799226420.001300"}
        says: Deleted ts 1799226420.001300.

  add_reaction:
    description: React to a Slack message with an emoji.
    http: POST /reactions.add
    params:
      channel: *channel
      ts: {$ref: "#/schemas/Ts", wire: timestamp, description: The message's ts.}
      emoji:
        type: string
        description: The emoji's name, without colons.
        pattern: "^[\\w+'-]+(::skin-tone-[2-6])?$"
        aliases: {👍: thumbsup, 👀: eyes, ✅: white_check_mark, 🎉: tada}
        examples: [thumbsup]
        wire: name
    summary: "Reacted with :{{ args.emoji }}:."
    examples:
      - ask: Give 1799226000.000200 in C07SHOP42 a thumbs up.
        args: {channel: C07SHOP42, ts: "1799226000.000200", emoji: thumbsup}
        request: {line: POST /api/reactions.add, body: {channel: C07SHOP42, timestamp: "1799226000.000200", name: thumbsup}}
        response: {ok: true}
        says: "Reacted with :thumbsup:."

  find_user_by_email:
    description: Find a person's Slack id from their email address, to mention them or write to them.
    http: GET /users.lookupByEmail
    params:
      email: {type: string, format: email, description: The address that they use in Slack.}
    summary: &person >-
      {{ data.user.id }}: {{ (data.user.real_name or data.user.name) | line }}
      {%- for fact in [data.user.profile.title, data.user.tz, "deactivated" if data.user.deleted] if fact %} | {{ fact | line }}{% endfor %}
    examples:
      - ask: What is the Slack id of mei@example.com?
        args: {email: mei@example.com}
        request: GET /api/users.lookupByEmail?email=mei@example.com
        response: &mei {ok: true, user: {id: U05MEI77, name: mei, real_name: Mei Lin, tz: Asia/Shanghai, profile: {title: Buyer}}}
        says: "U05MEI77: Mei Lin"

  get_user:
    description: Get the name, job title and time zone behind a Slack id, such as a message's author.
    http: GET /users.info
    params:
      user: {type: string, pattern: "^[UW][A-Z0-9]{2,}$", description: The person's id., examples: [U05MEI77]}
    summary: *person
    examples:
      - ask: Who is U05MEI77?
        args: {user: U05MEI77}
        request: GET /api/users.info?user=U05MEI77
        response: *mei
        says: "U05MEI77: Mei Lin | Buyer | Asia/Shanghai"
