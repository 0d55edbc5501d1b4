"""The element on a customer's site: another origin, under a strict content security policy."""

import subprocess

from playwright.async_api import expect

from tests.support.inbox import Me, note, outcome, token_for
from tests.support.site import MARKUP, bell, shows
from tests.support.wait import eventually
from tests.upgrade.previous import release
from tidings.cli.process import Process
from tidings.dev.server import free_port


async def test_an_event_rings_every_tab_and_its_markup_stays_text(pipeline, site, browser, axe):
    page, other = await browser.open(), await browser.open()
    for tab in (page, other):
        await tab.goto(site.url)
    await note(pipeline, "plain", url="/orders/7")
    await shows(page, 1)
    await note(pipeline, MARKUP, body=MARKUP, url="javascript:alert(1)")
    await shows(other, 2)
    await expect(page.locator("[aria-live]")).to_have_text(MARKUP)
    await expect(page.locator(".count")).to_have_css("background-color", "rgb(15, 118, 110)")
    await bell(page).click()
    await expect(page.locator(".title, .body")).to_have_text([MARKUP, MARKUP, "plain"])
    await expect(page.get_by_role("link")).to_have_count(1)
    await axe(page)
    await page.get_by_role("link").click()
    await expect(page.locator("h1")).to_have_text("/orders/7")
    await shows(other, 1)


async def test_a_replaced_item_leaves_the_open_list(pipeline, site, page):
    await site.configure(templates={"note": {"title": "{{ data.title }}", "inbox": {"replace": 7}}})
    await page.goto(site.url)
    await note(pipeline, "1 like")
    await shows(page, 1)
    await bell(page).click()
    await note(pipeline, "2 likes")
    await expect(page.locator(".title")).to_have_text(["2 likes"])
    await shows(page, 1)


async def test_reading_an_item_stops_its_escalation(pipeline, site, page):
    steps = [{"send": "inbox"}, {"wait": "10ms"}, {"send": "email", "when": "not read"}]
    await site.configure(rules={"note": {"event": "note", "steps": steps}})
    # A pause holds the emails, whose condition is asked again when it ends.
    preferences = "/v1/recipients/ada/preferences"
    await pipeline.call("PUT", preferences, {"paused_until": "2099-01-01T00:00:00Z"})
    await page.goto(site.url)
    for title in ("noticed", "ignored"):
        await note(pipeline, title)
    await pipeline.wait_for(2, reason="paused")
    await bell(page).click()
    await page.get_by_role("button", name="Mark as read: noticed").click()
    await shows(page, 1)
    await pipeline.call("PUT", preferences, {})
    await pipeline.wait_for(channel="email", reason="condition")
    await pipeline.wait_for(channel="email", status="sent")
    assert [each.title for each in site.mail.received] == ["ignored"]


async def test_a_reconnect_misses_nothing(pipeline, site, browser, page):
    browser.tolerate("net::ERR_")
    port = free_port()
    site.tidings = f"http://127.0.0.1:{port}"
    first = await note(pipeline, "before")
    async with Process(pipeline.settings, ["api"], port=port):
        await page.goto(site.url)
        await shows(page, 1)
    for title in ("missed 1", "missed 2"):
        await note(pipeline, title)
    await (await Me.of(pipeline)).mark("archived", first)
    async with Process(pipeline.settings, ["api"], port=port):
        await note(pipeline, "after")
        await shows(page, 3)
        await expect(page.locator(".title")).to_have_text(["after", "missed 2", "missed 1"])


async def test_an_expired_token_is_renewed(pipeline, site, browser, page):
    browser.tolerate("status of 401")
    await site.configure(inbox={"token_ttl": "1s"})
    await page.goto(site.url)
    await eventually(lambda: site.tokens > 1)
    await note(pipeline)
    await shows(page, 1)


async def test_a_new_callback_shows_only_the_new_recipients_inbox(pipeline, site, page):
    await note(pipeline, "for Ada")
    await note(pipeline, "for Bob", to="bob")
    await page.goto(site.url)
    await expect(page.locator(".title")).to_have_text(["for Ada"])
    await page.locator("tidings-inbox").evaluate(
        "(inbox, token) => { inbox.getToken = () => token; inbox.labels = {title: 'Post'} }",
        await token_for(pipeline, "bob"),
    )
    await expect(page.locator(".title")).to_have_text(["for Bob"])
    await expect(page.get_by_role("button", name="Post, 1 unread")).to_be_visible()


async def test_it_works_by_keyboard_and_only_what_was_shown_is_seen(pipeline, site, page):
    await pipeline.emit_all([{"type": "note", "to": "ada"}] * 23)
    await pipeline.wait_for(23, status="delivered")

    async def seen():
        return sum(bool(each["seen_at"]) for each in await pipeline.deliveries())

    await page.goto(site.url)
    await shows(page, 23)
    assert not await seen()
    for key in ("Tab", "Enter"):
        await page.keyboard.press(key)
    await expect(page.get_by_role("dialog")).to_be_focused()
    assert 5 <= await eventually(seen) <= 9
    for key in ("ArrowDown", "ArrowDown", "Tab", "Enter"):
        await page.keyboard.press(key)
    await shows(page, 22)
    rows = page.get_by_role("listitem")
    await expect(rows.nth(1).get_by_role("button").first).to_be_focused()
    await page.get_by_role("button", name="Show older").press("Enter")
    await expect(rows).to_have_count(22)
    await rows.last.scroll_into_view_if_needed()
    me = await Me.of(pipeline)

    async def oldest_is_seen():
        return (await me.inbox())["items"][-1]["seen_at"]

    await eventually(oldest_is_seen)
    await page.get_by_role("button", name="Mark all as read").press("Enter")
    await shows(page, 0)
    await page.keyboard.press("Escape")
    await expect(bell(page)).to_be_focused()
    await expect(bell(page)).to_have_attribute("aria-expanded", "false")


async def test_a_renewed_token_follows_whoever_is_signed_in(pipeline, site, browser, page):
    browser.tolerate("status of 401")
    await site.configure(inbox={"token_ttl": "2s"})
    await note(pipeline, "for Ada")
    for title in ("old for Bob", "new for Bob"):
        await note(pipeline, title, to="bob")
    await page.clock.install()
    await page.goto(site.url)
    await expect(page.locator(".title")).to_have_text(["for Ada"])
    site.signed_in = "bob"
    await expect(page.locator(".title")).to_have_text(["new for Bob", "old for Bob"])

    site.signed_in = None
    await shows(page, 0)
    await expect(page.locator(".title")).to_have_count(0)
    asked = site.tokens
    await page.clock.run_for(120_000)
    await page.evaluate("fetch('/theme.css')")
    assert site.tokens == asked

    site.signed_in = "ada"
    await page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    await expect(page.locator(".title")).to_have_text(["for Ada"])


async def test_a_renewed_token_for_another_tenant_starts_afresh(pipeline, site, browser, page):
    browser.tolerate("status of 401")
    await site.configure(inbox={"token_ttl": "2s"})

    async def tell(title, tenant):
        await outcome(pipeline, "note", tenant=tenant, data={"title": title})

    for title, tenant in [("general", None), ("at Globex", "globex"), ("at Acme", "acme")]:
        await tell(title, tenant)
    site.tenant, titles = "acme", page.locator(".title")
    await page.goto(site.url)
    await expect(titles).to_have_text(["at Acme", "general"])
    site.tenant = "globex"
    await expect(titles).to_have_text(["at Globex", "general"])
    await tell("more at Acme", "acme")
    await tell("more at Globex", "globex")
    await expect(titles).to_have_text(["more at Globex", "at Globex", "general"])
    site.tenant = None
    await expect(titles).to_have_text(["general"])
    await shows(page, 1)


async def test_a_double_click_acts_once_and_archiving_can_be_undone(pipeline, site, page, axe):
    for title in ("first", "second", "third"):
        await note(pipeline, title, url="/orders/7")
    await page.goto(site.url)
    await bell(page).click()

    async def click_twice(name, first_has_acted):
        await page.get_by_role("button", name=name).hover()
        for count in (1, 2):
            await page.mouse.down(click_count=count)
            await page.mouse.up(click_count=count)
            await first_has_acted()

    await click_twice("Mark as read: third", lambda: shows(page, 2))
    await click_twice("Archive: third", lambda: expect(page.locator("li")).to_have_count(2))
    await expect(page.get_by_text("Archived: third")).to_be_visible()
    await axe(page)
    await page.get_by_role("button", name="Undo").click()
    await expect(page.locator(".title")).to_have_text(["third", "second", "first"])
    await expect(page.get_by_role("button", name="Undo")).to_be_hidden()
    await expect(page.locator("h1")).to_have_text("/")


async def test_a_failed_seen_request_is_sent_again(pipeline, site, browser, page):
    browser.tolerate("net::ERR_FAILED")
    await note(pipeline)
    await page.route("**/mark", lambda route: route.abort(), times=2)
    await page.goto(site.url)
    await shows(page, 1)
    async with page.expect_event("requestfailed"):
        await bell(page).click()
    await page.keyboard.press("Escape")

    async def seen():
        return (await pipeline.delivery())["seen_at"]

    await eventually(seen)


async def test_the_panel_suits_its_reader_whatever_the_page_does(pipeline, site, page, look):
    site.style = "main { white-space: nowrap } h1 { margin: 0 }"
    await note(pipeline, "A title that is far too long for one line of a narrow panel " * 2)
    await note(pipeline, "Old news")
    await page.goto(site.url)
    await bell(page).click()
    await page.get_by_role("button", name="Archive: Old news").click()
    await expect(page.locator(".title")).to_have_count(1)
    await expect(page.locator(".title")).to_have_css("white-space", "normal")
    await look(page, "bell")
    await page.set_viewport_size({"width": 375, "height": 720})
    for button in await page.get_by_role("dialog").get_by_role("button").all():
        box = await button.bounding_box()
        assert min(box["width"], box["height"]) >= 44
    for root, text in [("62.5%", "14px"), ("200%", "28px")]:
        await page.evaluate("size => document.documentElement.style.fontSize = size", root)
        await expect(page.locator(".title")).to_have_css("font-size", text)
    await look(page, "bell-large")

    await page.locator("a[hidden]").evaluate("link => link.hidden = false")
    await page.get_by_role("button", name="Undo").press("Tab")
    await expect(page.get_by_role("link", name="Next")).to_be_focused()
    await expect(page.get_by_role("dialog")).to_be_hidden()


async def test_the_previous_releases_element_still_works(pipeline, site, page):
    source = f"{release.FIRST}:tidings/web/pages/static/inbox.js"
    script = subprocess.check_output(["git", "-C", release.ROOT, "show", source])
    await page.route("**/static/inbox.js", lambda route: route.fulfill(body=script))
    await site.configure(templates={"note": {"title": "{{ data.title }}", "inbox": {"replace": 7}}})
    await note(pipeline, "1 like")
    await page.goto(site.url)
    await shows(page, 1)
    await outcome(pipeline, "note", key="post", data={"title": "2 likes"})
    await expect(page.locator(".title")).to_have_text(["2 likes"])
    await pipeline.call("POST", "/v1/cancel", {"key": "post", "retract": True})
    await expect(page.locator(".title")).to_have_count(0)
    await shows(page, 0)
