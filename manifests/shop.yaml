# The shop of `reach-manifest demo`. To call it yourself, start `reach-manifest demo --serve`.
reach: 1
name: shop
description: Orders, invoices, stock and text messages of a small shop.
base_url: ${SHOP_URL:-http://127.0.0.1:8765}
timezone: Asia/Shanghai

schemas:
  Sku: {type: string, description: The product's code., examples: [KB-01]}
  Phone:
    type: string
    description: The customer's phone number, with its country code.
    pattern: '^\+[0-9]{7,15}$'
    examples: ["+8613800138000"]

tools:
  list_orders:
    description: List the orders placed since a day, newest first.
    http: GET /orders
    params:
      since: {type: string, format: date, prefer: past, description: First day to include.}
      status:
        description: Only orders in this state.
        optional: true
        enum: {paid: Paid and waiting to ship, shipped: Handed to the carrier}
        aliases: {已支付: paid, 已发货: shipped}
      max_weight:
        description: Only orders that weigh at most this.
        type: number
        unit: kg
        optional: true
        wire: weight[lte]
    template: orders.j2
    examples:
      - ask: What was paid since 28 December 2026?
        args: {since: 2026-12-28, status: paid}
        request: GET /orders?since=2026-12-28&status=paid
        response: {orders: [{id: A1004, placed: 2026-12-30, status: paid, weight: 4.2, total: 1299}]}
        says: "A1004: paid, 4.2 kg, 1,299.00 CNY"

  cancel_order:
    description: Cancel an order that has not shipped. Do not use it for returns.
    http: DELETE /orders/{order_id}
    params:
      order_id: {type: string, description: The order's id., examples: [A1004]}
    errors: {409: The order has shipped. Tell the user to ask for a return.}
    summary: Order {{ data.id }} is {{ data.status }}.
    examples:
      - ask: Cancel order A1004.
        args: {order_id: A1004}
        request: DELETE /orders/A1004
        response: {id: A1004, status: cancelled}
        says: Order A1004 is cancelled.

  list_invoices:
    description: List the shop's invoices, oldest first.
    http: GET /invoices
    params:
      status: {description: Only invoices in this state., optional: true, enum: [paid, overdue]}
    paginate: {items: invoices, param: page, next: "{{ data.next_page }}", max_pages: 1}
    examples:
      - ask: Which invoices are overdue?
        args: {status: overdue}
        request: GET /invoices?status=overdue
        response: {invoices: [{id: I0003, status: overdue, amount: "237.57"}], next_page: null}
        says: I0003

  check_stock:
    description: Check a product's price, and whether enough of it is in stock.
    http: GET /stock/{sku}
    params:
      sku: {$ref: "#/schemas/Sku"}
      quantity: {type: integer, minimum: 1, default: 1, description: How many are needed.}
    summary: >-
      {{ data.name }}: {{ data.in_stock }} in stock at {{ data.price | money("CNY") }},
      {{ "enough" if data.enough else "not enough" }} for {{ args.quantity }}.
    examples:
      - ask: Do we have three of KB-01?
        args: {sku: KB-01, quantity: 3}
        request: GET /stock/KB-01?quantity=3
        response: {sku: KB-01, name: Mechanical keyboard, price: 189.5, in_stock: 42, enough: true}
        says: 42 in stock at 189.50 CNY, enough for 3.

  send_message:
    description: Send a text message to a customer's phone.
    http: POST /messages
    params:
      to: {$ref: "#/schemas/Phone"}
      text: {type: string, maxLength: 300, description: What the message says.}
    summary: Message {{ data.id }} to {{ data.to }} is {{ data.status }}.
    examples:
      - ask: Text +8613800138000 the words "It has shipped."
        args: {to: "+8613800138000", text: It has shipped.}
        request: POST /messages
        response: {id: M2001, to: "+8613800138000", status: queued}
        says: is queued

  calculate_total:
    builtin: calculate
    hidden: true

  send_quote:
    description: Quote the total price for some of a product by text message, if they are in stock.
    params:
      sku: {$ref: "#/schemas/Sku"}
      quantity: {type: integer, minimum: 1, description: How many the customer wants.}
      to: {$ref: "#/schemas/Phone"}
    steps:
      stock:
        call: check_stock
        args: {sku: "{{ args.sku }}", quantity: "{{ args.quantity }}"}
      total:
        call: calculate_total
        args: {expression: "{{ args.quantity }} * {{ steps.stock.price }}"}
      report:
        call: send_message
        if: "{{ steps.stock.enough }}"
        args:
          to: "{{ args.to }}"
          text: "{{ args.quantity }} x {{ steps.stock.name }}: {{ steps.total | money('CNY') }}"
    summary: >-
      {% if data.report %}Quoted {{ data.total | money("CNY") }} to {{ args.to }}.
      {% else %}Only {{ data.stock.in_stock }} in stock, so no quote was sent.{% endif %}
    examples:
      - ask: Send +8613800138000 a quote for three of KB-01.
        args: {sku: KB-01, quantity: 3, to: "+8613800138000"}
        says: Quoted 568.50 CNY
