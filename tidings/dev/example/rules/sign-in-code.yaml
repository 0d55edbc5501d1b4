rules:
  sign-in-code:
    event: sign_in.requested
    category: security
    steps:
      - send_first: [sms, email]
        fallback_after: 20s

templates:
  sign-in-code:
    title: Your sign-in code
    body: "{{ data.code }} is your Example Shop code. It works for 10 minutes."
