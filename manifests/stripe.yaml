# Set STRIPE_API_KEY, at first to a test key, and later to a restricted key with only the access
# that you want a model to have. Not run against the real service.
reach: 1
name: stripe
description: Answer billing questions, refund charges and end subscriptions in Stripe.
prefix: stripe
base_url: https://api.stripe.com/v1
auth: {type: bearer, token: "${STRIPE_API_KEY}"}
# Pinned, since later versions move a subscription's period to its items.
headers: {Stripe-Version: 2024-06-20}

schemas:
  Customer: {type: string, pattern: '^cus_\w+$', description: Only this customer's. The id is from stripe_search_customers., examples: [cus_Mei42]}
  Charge: {type: string, pattern: '^(ch|py)_\w+$', description: The charge's id from stripe_list_charges., examples: [ch_Kb77]}

defaults:
  content_type: application/x-www-form-urlencoded
  # With the key, a change whose answer was lost is sent again and still happens once.
  retry: {times: 2, idempotency_key: Idempotency-Key}
  errors:
    400: Read the error's message. Correct the argument that it names, or tell the user.
    402: Stripe could not move the money. Tell the user why, and do not try again.
    404: Check the id. Test keys and live keys see different objects.
  fail_when:
    - {if: "{{ data.error.code == 'rate_limit' }}", kind: rate_limited}  # which may come as 400
  template: stripe.j2

tools:
  search_customers:
    description: Find Stripe customers by part of their name or email address. One added in the last minute may not show yet.
    http: GET /customers/search
    params:
      text: {type: string, minLength: 3, in: none, description: Part of a name or an email address., examples: [mei@example.com]}
      # Quoted and escaped, so that the text cannot add a clause of its own.
      query: {value: "name~{{ args.text | tojson }} OR email~{{ args.text | tojson }}"}
      limit: {value: 25}
    paginate: {items: data, param: page, next: "{{ data.next_page if data.has_more }}", max_pages: 1}
    examples:
      - ask: Is Mei Lin a customer of ours?
        args: {text: Mei Lin}
        request: GET /v1/customers/search?query=name~"Mei+Lin"+OR+email~"Mei+Lin"&limit=25
        response:
          object: search_result
          has_more: false
          data: [&mei {object: customer, id: cus_Mei42, name: Mei Lin, email: mei@example.com, created: 1799226000}]
        says: cus_Mei42 | Mei Lin | mei@example.com | since 2027-01-06

  create_customer:
    description: Add a customer to Stripe. Search first, since Stripe allows two with one email address.
    http: POST /customers
    params:
      name: {type: string, maxLength: 256, description: The person's or the company's name.}
      email: {type: string, format: email, maxLength: 512, description: Where receipts and invoices go.}
    examples:
      - ask: Add Mei Lin, mei@example.com, as a customer.
        args: {name: Mei Lin, email: mei@example.com}
        request: {line: POST /v1/customers, body: name=Mei+Lin&email=mei%40example.com}
        response: *mei
        says: cus_Mei42

  list_charges:
    description: List payments in Stripe, newest first, with failures and refunds.
    http: GET /charges
    params:
      customer: {$ref: "#/schemas/Customer", optional: true}
      since: {type: string, format: date-time, prefer: past, wire: "created[gte]", wire_format: unix, optional: true, description: Only those from this moment on.}
      until: {type: string, format: date-time, prefer: past, wire: "created[lte]", wire_format: unix, optional: true, description: Only those up to this moment.}
      limit: {value: 25}
    paginate: &pages {items: data, param: starting_after, next: "{{ data.data[-1].id if data.has_more }}", max_pages: 1}
    examples:
      - ask: What has cus_Mei42 paid since the start of 2027, UTC?
        args: {customer: cus_Mei42, since: "2027-01-01T00:00:00Z"}
        request: GET /v1/charges?customer=cus_Mei42&created[gte]=1798761600&limit=25
        response:
          object: list
          has_more: false
          data:
            - &charge {object: charge, id: ch_Kb77, amount: 8950, currency: usd, status: succeeded, captured: true, amount_captured: 8950, created: 1799226000}
            - {<<: *charge, id: ch_Kb76, amount: 1200, amount_captured: 1200, currency: jpy, amount_refunded: 200}
            - {<<: *charge, id: ch_Kb75, amount: 50000, amount_captured: 12000, amount_refunded: 38000}
        says:
          - ch_Kb77 | 2027-01-06 | 89.50 USD | succeeded
          - 1,200 JPY | succeeded, 200 JPY refunded
          - 120.00 USD captured, of 500.00 USD authorized | succeeded

  refund_charge:
    description: Give back all or part of a payment in Stripe. This cannot be undone.
    params:
      charge: {$ref: "#/schemas/Charge"}
      amount: {type: number, exclusiveMinimum: 0, description: "How much, in whole units of the currency: 19.99 dollars, never cents.", examples: [19.99]}
      currency: {type: string, pattern: "^[A-Za-z]{3}$", description: The ISO code of the amount's currency. It must be the charge's., examples: [USD]}
      reason: &reason
        description: Why the money goes back.
        enum:
          requested_by_customer: The customer asked
          duplicate: Charged twice
          fraudulent: Not made by the card's owner. This also blocks the card and the email address from paying again
        default: requested_by_customer
    steps:
      charge:
        call: check_currency
        args: {charge: "{{ args.charge }}", currency: "{{ args.currency }}"}
      refund:
        call: create_refund
        args:
          charge: "{{ args.charge }}"
          reason: "{{ args.reason }}"
          # Not rounded: a fraction of the smallest unit is refused by the next tool.
          amount: >-
            {{ args.amount * (
              1 if steps.charge.currency in "bif clp djf gnf jpy kmf krw mga pyg rwf vnd vuv xaf xof xpf".split()
              else 1000 if steps.charge.currency in "bhd jod kwd omr tnd".split()
              else 100) }}
    examples:
      # With no `response`, each step is answered from its own tool's examples.
      - ask: Refund $19.99 of ch_Kb77, as the customer asked.
        args: {charge: ch_Kb77, amount: 19.99, currency: USD}
        request: {line: POST /v1/refunds, body: charge=ch_Kb77&amount=1999&reason=requested_by_customer}
        says: "Refund re_Kb01 of 19.99 USD on ch_Kb77: succeeded"

  check_currency:
    description: Get a charge, and fail unless it is in the given currency.
    hidden: true
    http: GET /charges/{charge}
    params:
      charge: {$ref: "#/schemas/Charge"}
      currency: {type: string, in: none, description: The ISO code that is expected., examples: [USD]}
    fail_when:
      - if: "{{ data.currency and data.currency != args.currency | lower }}"
        message: The charge is in {{ data.currency | upper }}, so nothing was refunded.
        hint: Ask the user for the amount in that currency.
    examples:
      - ask: Is ch_Kb77 in dollars?
        args: {charge: ch_Kb77, currency: USD}
        request: GET /v1/charges/ch_Kb77
        response: *charge
        says: 89.50 USD

  create_refund:
    description: Refund an amount that is given in the currency's smallest unit.
    hidden: true
    http: POST /refunds
    effect: destructive
    params:
      charge: {$ref: "#/schemas/Charge"}
      amount: {type: integer, minimum: 1, description: In cents or their like.}
      reason: *reason
    examples:
      - ask: Refund 1,999 cents of ch_Kb77.
        args: {charge: ch_Kb77, amount: 1999}
        request: {line: POST /v1/refunds, body: charge=ch_Kb77&amount=1999&reason=requested_by_customer}
        response: {object: refund, id: re_Kb01, amount: 1999, currency: usd, charge: ch_Kb77, status: succeeded}
        says: re_Kb01 of 19.99 USD

  list_invoices:
    description: List invoices in Stripe, newest first, with a link to pay each open one.
    http: GET /invoices
    params:
      customer: {$ref: "#/schemas/Customer", optional: true}
      status:
        description: Only invoices in this state.
        optional: true
        enum: {draft: Not issued yet, open: Issued and unpaid, paid: Settled, uncollectible: Written off, void: Withdrawn}
        aliases: {unpaid: open, outstanding: open, 未支付: open, 已支付: paid}
      limit: {value: 25}
    paginate: *pages
    examples:
      - ask: Which invoices are unpaid?
        args: {status: open}
        request: GET /v1/invoices?status=open&limit=25
        response:
          object: list
          has_more: false
          data:
            - object: invoice
              id: in_Jan09
              number: SHOP-0009
              customer: cus_Mei42
              status: open
              currency: eur
              total: 120000
              amount_remaining: 45000
              created: 1799226000
              due_date: 1800435600
        says: open | 1,200.00 EUR, 450.00 EUR to pay by 2027-01-20

  list_subscriptions:
    description: List subscriptions in Stripe, with their prices and when the present period ends.
    http: GET /subscriptions
    params:
      customer: {$ref: "#/schemas/Customer", optional: true}
      status:
        description: Left out, all but the canceled ones.
        optional: true
        enum:
          active: Running, though its payments may be paused
          trialing: In a trial
          past_due: The latest payment is late
          unpaid: Stripe has stopped trying to collect
          incomplete: The first payment has not gone through
          paused: Its trial ended with no way to pay
          canceled: Over
          all: In any state
        aliases: {cancelled: canceled, trial: trialing, overdue: past_due}
      limit: {value: 25}
    paginate: *pages
    examples:
      - ask: Which plan is cus_Mei42 on?
        args: {customer: cus_Mei42}
        request: GET /v1/subscriptions?customer=cus_Mei42&limit=25
        response:
          object: list
          has_more: false
          data:
            - &subscription
              object: subscription
              id: sub_Pro5
              customer: cus_Mei42
              status: active
              current_period_end: 1801904400
              items:
                data:
                  - quantity: 2
                    price: &price {nickname: Pro, unit_amount: 1500, currency: usd, recurring: {interval: month, interval_count: 1}}
            - <<: *subscription
              id: sub_Seats
              pause_collection: {behavior: void, resumes_at: 1803200400}
              items:
                has_more: false
                data: [{quantity: 100, price: {<<: *price, nickname: Seats, transform_quantity: {divide_by: 25, round: up}}}]
        says:
          - sub_Pro5 | cus_Mei42 | active | period runs to 2027-02-06 | 2 x Pro at 15.00 USD each, every 1 month
          - active, but payments are paused until 2027-02-21
          - 100 x Seats at 15.00 USD for each 25 units (rounded up)

  cancel_subscription:
    description: End a Stripe subscription when its present period is over. Nothing is refunded.
    http: POST /subscriptions/{subscription}
    effect: destructive
    params:
      subscription: {type: string, pattern: '^sub_\w+$', description: The id from stripe_list_subscriptions., examples: [sub_Pro5]}
      cancel_at_period_end: {value: true}
    examples:
      - ask: Don't renew sub_Pro5.
        args: {subscription: sub_Pro5}
        request: {line: POST /v1/subscriptions/sub_Pro5, body: cancel_at_period_end=true}
        response: {<<: *subscription, cancel_at_period_end: true}
        says: active | ends 2027-02-06

  get_balance:
    description: Get the money in the Stripe account, both available and still pending.
    http: GET /balance
    examples:
      - ask: How much do we have in Stripe?
        args: {}
        request: GET /v1/balance
        response:
          object: balance
          available: [{amount: 482015, currency: usd}, {amount: 50000, currency: isk}]
          pending: [{amount: 8950, currency: usd}]
        says: ["Available: 4,820.15 USD; 500 ISK", "Pending: 89.50 USD"]
