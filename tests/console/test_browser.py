"""The console in a real, headless Chromium."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect
from support.console import running_console
from support.logs import until
from support.supervision import Bay

from sickbay.agents import Suspended
from sickbay.streams.alerts.bodies import link
from sickbay.streams.links import path_of

PHONE = {"width": 375, "height": 720}
HEALTHY = [1, 0.9, 0.95] * 20
MARKUP = (
    """</pre>"'><img src=x onerror=alert(1)><script>alert(1)</script> <!channel> *a* {{7}}/%41"""
)


def signing_in(console, *rights, role="support"):
    return f"{console.address}/signin#token={console.token('view', *rights, role=role)}"


def confirm(where, label):
    where.get_by_role("button", name=label, exact=True).click()
    page = getattr(where, "page", where)
    page.locator("#confirm").click()
    expect(page.locator("#ask")).to_be_hidden()


def fits_the_screen(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def suspend(bay, run, workflow, *arguments):
    with pytest.raises(Suspended) as waiting, bay.run(run):
        workflow(*arguments)
    return f'[id="case/{waiting.value.case_id}"]'


def test_an_agent_becomes_isolated_without_a_reload_and_is_restored_by_hand(console, group, visit):
    console.score(group, "answer", HEALTHY)
    page = visit(f"/?group={group}")
    card = page.locator(".agent")
    expect(card).to_contain_text("NORMAL")
    page.evaluate("window.sameDocument = true")

    console.score(group, "answer", [0.1] * 30)
    expect(card).to_contain_text("ISOLATED")
    expect(card).to_contain_text("answer is isolated")
    expect(page).to_have_title("(1 out) Fleet · sickbay")
    assert page.evaluate("window.sameDocument")

    card.click()
    expect(page.locator(".chart rect.isolated")).to_have_count(1)
    confirm(page, "Restore")
    expect(page.locator("h1")).to_contain_text("NORMAL")
    confirm(page, "Isolate")
    assert "admin isolated it" in console.route(group, "answer", "ISOLATED")["reason"]


def test_two_people_approve_a_payment_on_their_phones(console, bay, visit):
    paid = []

    @bay.tool(impact="critical", rollback=lambda payment, dry_run: paid.clear())
    def pay(account, amount):
        paid.append((account, amount))

    case = suspend(bay, bay.group, bay.workflow(lambda: pay("supplier-7", 1250)))
    first = visit("/inbox", signing_in(console, "approve", role="finance"), PHONE).locator(case)
    second = visit("/inbox", signing_in(console, "approve", role="security"), PHONE).locator(case)
    expect(first.locator(".exact")).to_have_text('account"supplier-7" amount1250')

    confirm(first, "Approve")
    expect(second).to_contain_text("1 of 2 approvals")
    expect(first.get_by_role("button", name="Approve")).to_have_count(0)
    assert not paid

    confirm(second, "Approve")
    expect(first).to_have_count(0)
    bay.serve(until=bay.group, timeout=60)
    assert paid == [("supplier-7", 1250)]

    confirm(visit(f"/runs/{bay.group}"), "Roll back")
    until(lambda: not paid)


def test_an_alert_links_to_its_case_on_any_page_and_after_it_is_decided(console, bay, visit):
    refund = bay.tool("refund", impact="high")(lambda order: None)
    work = bay.workflow(lambda order: refund(order))
    *_, last = [suspend(bay, f"{bay.group}-{order}", work, order) for order in range(21)]
    [alert] = until(lambda: bay.alerts(run=f"{bay.group}-20"))

    page = visit(link(alert, console.address))
    expect(page.locator(f"{last}:target")).to_be_in_viewport()
    for case in console.get("/api/cases"):
        console.post(f"/api/cases/{case['request']['case_id']}/reject")
    expect(page.locator("#over")).to_contain_text("It is denied")


def test_a_handover_is_answered_and_the_run_goes_on(bay, visit):
    answers = []
    answer = bay.role("answer", rules=[bool])(lambda: "")
    case = suspend(bay, bay.group, bay.workflow(lambda: answers.append(answer())))
    page = visit("/inbox")
    page.locator(case).get_by_role("button", name="Answer").click()
    page.get_by_role("textbox", name="The answer").fill("Hold the button.")
    page.locator("#confirm").click()
    bay.serve(until=bay.group, timeout=60)
    assert answers == ["Hold the button."]


def test_a_replay_setting_is_changed_redrawn_and_put_live(console, group, visit):
    console.score(group, "answer", [*HEALTHY, 0.8, *HEALTHY])
    console.page(f"/?group={group}", "of its last 40 scores")
    page = visit(f"/replay?group={group}")
    expect(page.locator("#verdict")).to_be_visible()
    page.get_by_label("Detector").select_option("window")
    threshold = page.get_by_label("Low is below")
    expect(page.locator("#replayed")).to_contain_text("with window")
    expect(page.locator(".chart rect.isolated")).to_have_count(0)

    threshold.fill("0.99")
    expect(page.get_by_role("img", name="Replayed").locator(".isolated").first).to_be_attached()
    expect(page.get_by_role("img", name="Real").locator(".isolated")).to_have_count(0)
    assert "threshold=0.99" in page.url

    page.get_by_label("Isolate at").fill("11")
    expect(page.locator("#replayed")).to_contain_text("can never be reached")
    page.get_by_label("Isolate at").fill("")
    confirm(page, "Put live")
    console.score(group, "answer", [0.95] * 10)
    assert console.route(group, "answer", "ISOLATED")["threshold"] == 0.99


def test_a_kill_shows_until_it_is_lifted(console, group, visit):
    page = visit("/runs")
    page.get_by_role("button", name="Kill…").click()
    page.get_by_label("What to stop").select_option("tool")
    page.locator("#confirm").click()
    expect(page.locator("#ask .error")).to_contain_text("name a run, an agent or a tool")
    page.get_by_label("Its name or id").fill(group)
    page.locator("#confirm").click()
    banner = page.locator("#banners .banner", has_text=group)
    expect(banner).to_be_visible()
    assert ("tool", group) in [
        (kill["scope"], kill["target"]) for kill in console.get("/api/kills")
    ]
    confirm(banner, "Lift")
    expect(banner).to_have_count(0)


def test_agent_text_is_plain_text_on_every_page_and_fits_a_phone(console, visit):
    text = MARKUP + "w" * 100
    with Bay(text, data_dir=console.data_dir, guards={"sample_share": 1}) as bay:
        answer = bay.role(text, rules=[bool])(lambda question: question)
        edit = bay.tool(name=f"{text}!", impact="medium")(lambda change: change)
        send = bay.tool(name=text, impact="high")(lambda message: None)

        @bay.workflow
        def work():
            edit(answer(text))
            send({text: text})

        with suppress(Suspended), bay.run(text, session=text, requester=text):
            work()
        bay.score(agent=text, signal=text, value=1)
        bay.flush()
    console.route(text, text)
    console.post(
        "/api/overrides", {"group": text, "agent": text, "action": "isolate", "note": text}
    )
    killed = console.post("/api/kills", {"scope": "tool", "target": f"{text}?", "note": text})

    query = urlencode({"group": text})
    page = visit("/", viewport=PHONE)
    page.on("dialog", lambda dialog: pytest.fail("a script ran"))
    for path, place in {
        f"/?{query}&{urlencode({'find': text})}": ".agent",
        path_of("agents", text, text): ".feed",
        "/runs": "#runs",
        path_of("runs", text): ".trail",
        f"/figures?{query}": "#alerts",
        f"/replay?{query}": ".chart",
        "/inbox": "#inbox",
    }.items():
        page.goto(path)
        expect(page.locator(place).first).to_contain_text(MARKUP)
        expect(page.locator("#banners")).to_contain_text(MARKUP)
        assert page.locator("body script, img[src=x]").count() == 0, path
        assert fits_the_screen(page), path

    sample = page.locator("[id^='sample/']", has_text=MARKUP)
    expect(sample.locator(".exact")).to_contain_text("<script>alert(1)</script>")
    confirm(sample, "Flag")
    expect(sample).to_have_count(0)
    page.locator(".case", has_text=MARKUP).get_by_role("button", name="Reject").click()
    expect(page.locator("#question")).to_have_text(f"Reject {text}?")
    expect(page.locator("#shown")).to_contain_text("<script>alert(1)</script>")
    page.goto(path_of("runs", f"no {text}"))
    expect(page.locator("main")).to_contain_text("<script>alert(1)</script>")
    console.post(f"/api/kills/{killed['kill']['id']}/lift")


def test_an_alerts_link_asks_for_a_token_and_then_shows_its_page(console, bay, visit):
    console.score(bay.group, "..", [1])
    console.route(bay.group, "..")
    console.post("/api/overrides", {"group": bay.group, "agent": "..", "action": "isolate"})
    [alert] = until(lambda: bay.alerts(group=bay.group))
    page = visit(link(alert, console.address), link=None)
    page.get_by_label("Your token").fill("wrong")
    page.keyboard.press("Enter")
    expect(page.locator(".error")).to_contain_text("not known")
    page.get_by_label("Your token").fill(f" {console.token('view')} ")
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_contain_text(".. ISOLATED")
    assert page.evaluate("document.cookie") == ""

    page.locator(".who summary").click()
    page.get_by_role("button", name="Sign out").click()
    expect(page.locator("h1")).to_have_text("Sign in")


def test_another_site_can_link_to_the_console_but_not_act_on_it(console, visit):
    class Blank(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f'<a href="{console.address}/runs">Open</a>'.encode())

    page = visit("/")
    # Another port of the same host is the hardest case, since it shares the console's cookies.
    with ThreadingHTTPServer(("127.0.0.1", 0), Blank) as other:
        threading.Thread(target=other.serve_forever, daemon=True).start()
        page.goto(f"http://127.0.0.1:{other.server_port}")
        other.shutdown()
    attempt = """async (url) => {
        const body = JSON.stringify({scope: "tool", target: "from another site"});
        const send = (options) => fetch(url, {credentials: "include", ...options});
        const outcomes = await Promise.allSettled([
            send({}),
            send({method: "POST", body, mode: "no-cors"}),
            send({method: "POST", body, headers: {"Content-Type": "application/json"}}),
        ]);
        return outcomes.map((outcome) => outcome.status);
    }"""
    assert page.evaluate(attempt, f"{console.address}/api/kills") == ["rejected"] * 3
    assert "from another site" not in str(console.get("/api/kills"))
    page.get_by_text("Open").click()
    expect(page.locator("h1")).to_have_text("Runs")


def test_a_new_console_explains_each_empty_page_and_a_dead_one_does_not_look_live(tmp_path, visit):
    with running_console(tmp_path, "console") as empty:
        page = visit("/", empty.link, PHONE)
        for tab, text in {
            "Inbox": "Nothing is waiting",
            "Runs": "No runs yet",
            "Figures": "No alerts",
            "Replay": "Nothing to replay yet",
            "Fleet": f"curl {empty.address}/api/scores",
        }.items():
            page.locator("#tabs").get_by_text(tab).click()
            expect(page.locator("main")).to_contain_text(text)
            assert fits_the_screen(page), tab
        expect(page.locator("#pulse")).to_have_text("Live")
    expect(page.locator("#pulse")).to_have_text("Not updating")
