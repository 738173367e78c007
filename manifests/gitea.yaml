# Set GITEA_URL to the server's address, and GITEA_TOKEN to a token with the scopes write:issue and
# read:repository. Every tool is run against a real Gitea in tests/real/test_gitea_manifest.py.
reach: 1
name: gitea
description: Find repositories on a Gitea server, and read, open and triage their issues.
prefix: gitea
base_url: ${GITEA_URL}/api/v1
auth: {type: bearer, token: "${GITEA_TOKEN}"}

schemas:
  Owner: {type: string, pattern: '^[\w.-]+$', description: The user or organization that owns the repository., examples: [acme]}
  Repo: {type: string, pattern: '^[\w.-]+$', description: The repository's name without its owner., examples: [shop]}
  Number: {type: integer, minimum: 1, description: The issue's number in its repository.}
  Labels: {type: array, items: {type: string}, minItems: 1, examples: [[bug]]}
  Logins: {type: array, items: {type: string}, examples: [[mei]]}

defaults:
  errors:
    404: Check the number and any login, and find the repository's exact name with gitea_search_repos.
    422: Correct the field that the answer names.
    423: The repository is archived, so nothing in it can change. Tell the user.

tools:
  search_repos:
    description: Find repositories on Gitea by a word in their name or description, most recently changed first.
    http: GET /repos/search
    params:
      query: {type: string, optional: true, wire: q, description: "The word. Left out, all are listed.", examples: [shop]}
      includeDesc: {value: true}
      sort: {value: updated}
      order: {value: desc}
    # Gitea's Link header is built from its ROOT_URL, which need not be the address that we call.
    paginate: &pages {param: page, next: "{{ args.page + 1 if 'rel=\"next\"' in headers.link }}", max_pages: 1}
    summary: '{{ data.data | table("full_name", "description", "archived", open_issues="open_issues_count") }}'
    examples:
      - ask: Which of our Gitea repositories are about the shop?
        args: {query: shop}
        request: GET /api/v1/repos/search?q=shop&includeDesc=true&sort=updated&order=desc
        response: {ok: true, data: [{full_name: acme/shop, description: The web shop, archived: false, open_issues_count: 3}]}
        says: acme/shop|The web shop|false|3

  list_issues:
    description: List or search a Gitea repository's issues or pull requests, newest first.
    http: GET /repos/{owner}/{repo}/issues
    params:
      owner: {$ref: "#/schemas/Owner"}
      repo: {$ref: "#/schemas/Repo"}
      query: {type: string, optional: true, wire: q, description: Words to look for., examples: [timeout]}
      kind:
        description: What to list.
        enum: {issues: Issues, pulls: Pull requests}
        aliases: {issue: issues, pr: pulls, 工单: issues, 合并请求: pulls}
        default: issues
        wire: type
      state:
        description: Only those in this state.
        enum: [open, closed, all]
        aliases: {opened: open, any: all, 未关闭: open, 已关闭: closed, 全部: all}
        default: open
      label: {type: string, optional: true, wire: labels, description: Only those with this label from gitea_list_labels., examples: [bug]}
      assignee: {type: string, optional: true, wire: assigned_by, description: Only those assigned to this login., examples: [mei]}
      since: {type: string, format: date-time, prefer: past, optional: true, description: Only those changed after this.}
    paginate: *pages
    fail_when:
      # Given a label that it does not know, Gitea lists every issue.
      - if: "{{ status == 200 and args.label and data and args.label not in data[0].labels | map(attribute='name') }}"
        kind: not_found
        message: The repository has no such label.
        hint: Take a name from gitea_list_labels.
    template: issues.j2
    examples:
      - ask: Which bugs are open in acme/shop on Gitea?
        args: {owner: acme, repo: shop, label: bug}
        request: GET /api/v1/repos/acme/shop/issues?type=issues&state=open&labels=bug
        response:
          - &issue
            number: 7
            title: Receipts print twice
            state: open
            body: Only on the till by the door.
            user: {login: ravi}
            labels: [{name: bug}]
            assignees: null
            comments: 1
            created_at: 2027-01-04T11:20:00Z
            updated_at: 2027-01-05T11:05:00Z
            html_url: https://git.example.com/acme/shop/issues/7
        says: "#7 open: Receipts print twice | updated 2027-01-05 | labels: bug"

  get_issue:
    description: Read one Gitea issue in full. For the discussion under it, use gitea_list_comments.
    http: GET /repos/{owner}/{repo}/issues/{number}
    params: &one_issue
      owner: {$ref: "#/schemas/Owner"}
      repo: {$ref: "#/schemas/Repo"}
      number: {$ref: "#/schemas/Number"}
    template: issue.j2
    examples:
      - ask: What is issue 7 of acme/shop on Gitea about?
        args: {owner: acme, repo: shop, number: 7}
        request: GET /api/v1/repos/acme/shop/issues/7
        response: *issue
        says: ["Assigned: nobody", Only on the till by the door.]

  list_comments:
    description: Read the comments on a Gitea issue or pull request, oldest first.
    http: GET /repos/{owner}/{repo}/issues/{number}/comments
    params: *one_issue
    # They all come at once. This lets a model read on past what fits in one result.
    paginate: {next: link}
    template: comments.j2
    examples:
      - ask: What did people say on issue 7 of acme/shop on Gitea?
        args: {owner: acme, repo: shop, number: 7}
        request: GET /api/v1/repos/acme/shop/issues/7/comments
        response: [{user: {login: mei}, created_at: "2027-01-05T11:05:00Z", body: It has the old driver.}]
        says: "mei, 2027-01-05 11:05: It has the old driver."

  create_issue:
    description: Open a new issue on Gitea.
    http: POST /repos/{owner}/{repo}/issues
    params:
      owner: {$ref: "#/schemas/Owner"}
      repo: {$ref: "#/schemas/Repo"}
      title: {type: string, minLength: 1, description: The problem in one line.}
      body: {type: string, optional: true, description: The details in Markdown.}
      assignees: {$ref: "#/schemas/Logins", optional: true, description: The logins of those who should work on it.}
      labels:
        type: array
        items: {type: integer}
        optional: true
        description: The repository's labels to put on it.
        lookup: {call: list_labels, args: {owner: "{{ args.owner }}", repo: "{{ args.repo }}"}, match: name, value: id}
      # Gitea wants a moment. Noon in UTC falls on the same day in nearly every zone.
      due_date: {type: string, format: date, prefer: future, wire_format: "%Y-%m-%dT12:00:00Z", optional: true, description: The day by which it should be done.}
    template: issue.j2
    examples:
      - ask: Open the bug "Receipts print twice" in acme/shop on Gitea, due 15 January 2027.
        args: {owner: acme, repo: shop, title: Receipts print twice, labels: [bug], due_date: 2027-01-15}
        request: {line: POST /api/v1/repos/acme/shop/issues, body: {title: Receipts print twice, labels: [4], due_date: "2027-01-15T12:00:00Z"}}
        status: 201
        response: {<<: *issue, due_date: "2027-01-15T12:00:00Z"}
        says: [https://git.example.com/acme/shop/issues/7, "Due: 2027-01-15"]

  update_issue:
    description: Close, reopen, retitle or reassign a Gitea issue. Only what you give is changed.
    http: PATCH /repos/{owner}/{repo}/issues/{number}
    params:
      <<: *one_issue
      state:
        description: The new state.
        optional: true
        enum: [open, closed]
        aliases: {close: closed, reopen: open, 关闭: closed, 重新打开: open}
      title: {type: string, minLength: 1, optional: true, description: The new title.}
      assignees: {$ref: "#/schemas/Logins", optional: true, description: Replaces all who are assigned. An empty list leaves nobody.}
    errors: {412: It depends on issues that are still open. Tell the user.}
    template: issue.j2
    examples:
      - ask: Close issue 7 of acme/shop on Gitea.
        args: {owner: acme, repo: shop, number: 7, state: closed}
        request: {line: PATCH /api/v1/repos/acme/shop/issues/7, body: {state: closed}}
        status: 201
        response: {<<: *issue, state: closed}
        says: "#7 closed"

  add_comment:
    description: Write a comment on a Gitea issue or pull request.
    http: POST /repos/{owner}/{repo}/issues/{number}/comments
    params:
      <<: *one_issue
      body: {type: string, minLength: 1, description: The comment in Markdown.}
    summary: "Commented: {{ data.html_url }}"
    examples:
      - ask: Reply "Driver updated." on issue 7 of acme/shop on Gitea.
        args: {owner: acme, repo: shop, number: 7, body: Driver updated.}
        request: {line: POST /api/v1/repos/acme/shop/issues/7/comments, body: {body: Driver updated.}}
        status: 201
        response: {id: 58, html_url: "https://git.example.com/acme/shop/issues/7#issuecomment-58"}
        says: issues/7#issuecomment-58

  list_labels:
    description: List the labels that a Gitea repository defines. Those of its organization are not included.
    http: GET /repos/{owner}/{repo}/labels
    params:
      owner: {$ref: "#/schemas/Owner"}
      repo: {$ref: "#/schemas/Repo"}
    paginate: {next: link}
    summary: '{{ data | table("name", "description") }}'
    examples:
      - ask: Which labels does acme/shop use on Gitea?
        args: {owner: acme, repo: shop}
        request: GET /api/v1/repos/acme/shop/labels
        response: [{id: 4, name: bug, description: Broken behaviour}]
        says: bug|Broken behaviour

  add_labels:
    description: Put labels on a Gitea issue or pull request, keeping those that it has.
    http: POST /repos/{owner}/{repo}/issues/{number}/labels
    params:
      <<: *one_issue
      labels: {$ref: "#/schemas/Labels", description: Names from gitea_list_labels.}
    template: labels.j2
    examples:
      - ask: Label issue 7 of acme/shop on Gitea with bug and hardware.
        args: {owner: acme, repo: shop, number: 7, labels: [bug, hardware]}
        request: {line: POST /api/v1/repos/acme/shop/issues/7/labels, body: {labels: [bug, hardware]}}
        response: [{name: bug}]
        says: ["Labels of #7: bug", "Not added: hardware."]
