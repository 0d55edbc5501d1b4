"""Mail as it comes back to a return path."""

DEAD = "550 5.1.1 No such user"


def _report(to, kind, fields, notice="It could not be delivered.", returned="Subject: Hello\n"):
    return (
        f"From: MAILER-DAEMON@example.net\nTo: {to}\nSubject: Report\n"
        f'Content-Type: multipart/report; report-type={kind}; boundary="b"\n\n'
        f"--b\nContent-Type: text/plain\n\n{notice}\n"
        f"--b\nContent-Type: message/{kind}\n\n{fields}\n"
        f"--b\nContent-Type: message/rfc822\n\n{returned}\n--b--\n"
    )


def bounce(to, *addresses, said=DEAD, action="failed", status="5.0.0", original=None, **more):
    fields = "Reporting-MTA: dns; example.net\n"
    for address in addresses:
        fields += "\n" + (f"Original-Recipient: rfc822;{original}\n" if original else "")
        fields += f"Final-Recipient: rfc822; {address}\nAction: {action}\nStatus: {status}\n"
        fields += f"Diagnostic-Code: smtp; {said}\n" if said else ""
    return _report(to, more.pop("kind", "delivery-status"), fields, **more)


def complaint(return_path, kind="abuse"):
    """Sent to the address that was registered for complaints, and with the recipient left out."""
    returned = f"Return-Path: <{return_path}>\nTo: redacted@example.com\n"
    fields = f"Feedback-Type: {kind}\nVersion: 1\n"
    return _report("abuse@example.com", "feedback-report", fields, "A complaint.", returned)


def plain(to, text, sender="MAILER-DAEMON@example.net", subject="failure notice"):
    return f"From: {sender}\nTo: {to}\nSubject: {subject}\n\n{text}\n"
