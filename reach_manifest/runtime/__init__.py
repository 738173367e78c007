"""What a call needs around its tool: its context, approval, rate limits, audit and tracing."""
