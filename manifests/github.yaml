# Set GITHUB_TOKEN to a token that may read and write issues. Not run against the real service.
reach: 1
name: github
description: Find, read, open and triage issues on GitHub.
prefix: github
base_url: ${GITHUB_API_URL:-https://api.github.com}
auth: {type: bearer, token: "${GITHUB_TOKEN}"}
headers: {Accept: application/vnd.github+json, X-GitHub-Api-Version: 2026-03-10}

schemas:
  Owner: {type: string, pattern: '^[\w.-]+$', description: The user or organization that owns the repository., examples: [acme]}
  Repo: {type: string, pattern: '^[\w.-]+$', description: The repository's name without its owner., examples: [shop]}
  Number: {type: integer, minimum: 1, description: The issue's number in its repository.}
  Labels: {type: array, items: {type: string}, minItems: 1, examples: [[bug]]}
  Logins: {type: array, items: {type: string}, examples: [[mei]]}

defaults:
  errors:
    404: Check the owner, the repository and the number. A private repository that the token cannot see looks the same.
    410: The issue was deleted, or the repository has issues turned off. Tell the user.
    422: Correct the field that the answer names. If it speaks of spam, stop and tell the user.

tools:
  search_issues:
    description: >-
      Search GitHub's issues or pull requests by words, across repositories. Do not use it to
      browse one repository: github_list_issues does that.
    http: GET /search/issues
    params:
      query:
        type: string
        in: none
        description: Words, and qualifiers such as org:acme, author:mei, label:bug or is:open.
        examples: ["timeout repo:acme/shop is:open"]
      kind: {enum: [issue, pull-request], aliases: {pr: pull-request}, default: issue, in: none, description: What to look for.}
      sort:
        description: Highest first. Left out, the best match is first.
        optional: true
        enum: {created: When it was opened, updated: When it last changed, comments: Number of comments, reactions: Number of reactions}
      # Some tokens are refused a search that does not say which of the two it wants.
      # Qualifiers that only a pull request can match, such as is:merged, decide that too.
      q:
        value: >-
          {%- set words = args.query.lower().replace("(", " ").replace(")", " ").split() -%}
          {%- set names_kind = words | select("in", ["is:issue", "type:issue", "is:pr", "type:pr", "is:pull-request"]) -%}
          {%- set of_pulls = [" is:merged", " is:unmerged", " is:draft", " is:queued", " merged:", " draft:", " head:",
            " base:", " review:", " reviewed-by:", " review-requested:"] | select("in", " " ~ words | join(" ")) -%}
          {{- args.query }}{{ " is:" ~ ("pull-request" if of_pulls else args.kind) if not names_kind }}
    paginate: {next: link, items: items, max_pages: 1}
    errors: {422: "Check the qualifiers, and that the repositories and users that they name exist."}
    template: issues.j2
    examples:
      - ask: Has anyone in the acme organization reported a timeout?
        args: {query: "timeout org:acme"}
        request: GET /search/issues?q=timeout+org:acme+is:issue
        response:
          total_count: 1
          incomplete_results: false
          items:
            - &issue
              number: 41
              title: Checkout times out
              state: open
              body: It hangs for a minute after I press Pay.
              user: {login: ravi}
              labels: [{name: bug}]
              assignees: [{login: mei}]
              comments: 1
              created_at: 2027-01-04T11:20:00Z
              updated_at: 2027-01-05T11:05:00Z
              html_url: https://github.com/acme/shop/issues/41
              repository_url: https://api.github.com/repos/acme/shop
        says: "acme/shop#41 open: Checkout times out"

  list_issues:
    description: List a GitHub repository's issues, newest first. Pull requests are among them, and are marked.
    http: GET /repos/{owner}/{repo}/issues
    params:
      owner: {$ref: "#/schemas/Owner"}
      repo: {$ref: "#/schemas/Repo"}
      state:
        description: Only issues in this state.
        enum: [open, closed, all]
        aliases: {opened: open, any: all, 未关闭: open, 已关闭: closed, 全部: all}
        default: open
      labels: {$ref: "#/schemas/Labels", optional: true, explode: false, description: Only issues with all these labels.}
      assignee: {type: string, optional: true, description: "A login, or none for unassigned issues.", examples: [mei]}
      since: {type: string, format: date-time, prefer: past, wire_format: "%Y-%m-%dT%H:%M:%SZ", optional: true, description: Only issues changed after this.}
    paginate: {next: link, max_pages: 1}
    template: issues.j2
    examples:
      - ask: Which open bugs in acme/shop changed after 8 am Beijing time on 4 January 2027?
        args: {owner: acme, repo: shop, labels: [bug], since: "2027-01-04T08:00:00+08:00"}
        request: GET /repos/acme/shop/issues?state=open&labels=bug&since=2027-01-04T00:00:00Z
        response: [*issue]
        says: "#41 open: Checkout times out | updated 2027-01-05 | labels: bug | assigned: mei | comments: 1"

  get_issue:
    description: Read one GitHub issue in full. For the discussion under it, use github_list_comments.
    http: GET /repos/{owner}/{repo}/issues/{number}
    params: &one_issue
      owner: {$ref: "#/schemas/Owner"}
      repo: {$ref: "#/schemas/Repo"}
      number: {$ref: "#/schemas/Number"}
    template: issue.j2
    examples:
      - ask: What is acme/shop#41 about?
        args: {owner: acme, repo: shop, number: 41}
        request: GET /repos/acme/shop/issues/41
        response: *issue
        says: [Opened by ravi on 2027-01-04, It hangs for a minute]

  list_comments:
    description: Read the comments on a GitHub issue or pull request, oldest first.
    http: GET /repos/{owner}/{repo}/issues/{number}/comments
    params: *one_issue
    paginate: {next: link, max_pages: 1}
    template: comments.j2
    examples:
      - ask: What did people say on acme/shop#41?
        args: {owner: acme, repo: shop, number: 41}
        request: GET /repos/acme/shop/issues/41/comments
        response: [{user: {login: mei}, created_at: "2027-01-05T11:05:00Z", body: Only with saved cards.}]
        says: "mei, 2027-01-05 11:05: Only with saved cards."

  create_issue:
    description: Open a new issue on GitHub. Without push access, labels and assignees are dropped, as the result will show.
    http: POST /repos/{owner}/{repo}/issues
    params:
      owner: {$ref: "#/schemas/Owner"}
      repo: {$ref: "#/schemas/Repo"}
      title: {type: string, minLength: 1, description: The problem in one line.}
      body: {type: string, optional: true, description: The details in Markdown.}
      labels: {$ref: "#/schemas/Labels", optional: true, description: Names from github_list_labels.}
      assignees: {$ref: "#/schemas/Logins", optional: true, description: The logins of those who should work on it.}
    template: issue.j2
    examples:
      - ask: File a bug in acme/shop titled "Checkout times out".
        args: {owner: acme, repo: shop, title: Checkout times out, labels: [bug]}
        request: {line: POST /repos/acme/shop/issues, body: {title: Checkout times out, labels: [bug]}}
        status: 201
        response: *issue
        says: [https://github.com/acme/shop/issues/41, "Labels: bug"]

  update_issue:
    description: Close, reopen, retitle or reassign a GitHub issue. Only what you give is changed.
    http: PATCH /repos/{owner}/{repo}/issues/{number}
    params:
      <<: *one_issue
      state:
        description: The new state.
        optional: true
        enum: [open, closed]
        aliases: {close: closed, reopen: open, 关闭: closed, 重新打开: open}
      state_reason:
        description: Why it is closed. It counts only when the state changes.
        optional: true
        enum: {completed: Fixed or done, not_planned: Will not be done, duplicate: Another issue covers it}
        aliases: {wontfix: not_planned, fixed: completed}
      title: {type: string, minLength: 1, optional: true, description: The new title.}
      assignees: {$ref: "#/schemas/Logins", optional: true, description: "Replaces all who are assigned, given push access. An empty list leaves nobody."}
    template: issue.j2
    examples:
      - ask: Close acme/shop#41, we won't fix it.
        args: {owner: acme, repo: shop, number: 41, state: closed, state_reason: not_planned}
        request: {line: PATCH /repos/acme/shop/issues/41, body: {state: closed, state_reason: not_planned}}
        response: {<<: *issue, state: closed, state_reason: not_planned}
        says: "#41 closed (not_planned)"

  add_comment:
    description: Write a comment on a GitHub issue or pull request. Those who follow it are notified.
    http: POST /repos/{owner}/{repo}/issues/{number}/comments
    params:
      <<: *one_issue
      body: {type: string, minLength: 1, description: The comment in Markdown.}
    summary: "Commented: {{ data.html_url }}"
    examples:
      - ask: Reply "Fixed in 2.3." on acme/shop#41.
        args: {owner: acme, repo: shop, number: 41, body: Fixed in 2.3.}
        request: {line: POST /repos/acme/shop/issues/41/comments, body: {body: Fixed in 2.3.}}
        status: 201
        response: {id: 9002, html_url: "https://github.com/acme/shop/issues/41#issuecomment-9002"}
        says: issues/41#issuecomment-9002

  list_labels:
    description: List the labels that a GitHub repository defines.
    http: GET /repos/{owner}/{repo}/labels
    params:
      owner: {$ref: "#/schemas/Owner"}
      repo: {$ref: "#/schemas/Repo"}
      per_page: {value: 100}
    paginate: {next: link}
    summary: '{{ data | table("name", "description") }}'
    examples:
      - ask: Which labels does acme/shop use?
        args: {owner: acme, repo: shop}
        request: GET /repos/acme/shop/labels?per_page=100
        response: [{name: bug, description: Broken behaviour}, {name: urgent, description: null}]
        says: bug|Broken behaviour

  add_labels:
    description: Put labels on a GitHub issue or pull request, keeping those that it has.
    http: POST /repos/{owner}/{repo}/issues/{number}/labels
    params:
      <<: *one_issue
      labels: {$ref: "#/schemas/Labels", description: Names from github_list_labels.}
    template: labels.j2
    examples:
      - ask: Label acme/shop#41 urgent.
        args: {owner: acme, repo: shop, number: 41, labels: [urgent]}
        request: {line: POST /repos/acme/shop/issues/41/labels, body: {labels: [urgent]}}
        response: [{name: bug}, {name: urgent}]
        says: "Labels of #41: bug, urgent"
