"""Emails a second from end to end over SMTP, with text and HTML parts in the default layout."""

from benchmarks.deployment import deployed
from benchmarks.rig import main


async def benchmark(rig, options):
    url = f"smtp://127.0.0.1:{rig.smtp_port}"
    async with deployed(
        rig,
        providers={
            "mail": {"type": "smtp", "url": url, "from": "shop@example.com", "concurrency": 64}
        },
        channels={"email": {"providers": ["mail"]}},
        rules={"shipped": {"steps": [{"send": "email"}]}},
    ) as tidings:
        await tidings.deliver(500)
        seconds, cpu = await tidings.deliver(options.size)
        print(f"{options.size:,} emails at {options.size / seconds:,.0f} a second")
        print(f"CPU for each, in µs: {cpu}; peak memory in MB: {tidings.memory()}")


if __name__ == "__main__":
    main(benchmark, size=10_000)
