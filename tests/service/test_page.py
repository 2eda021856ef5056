"""The review page, in Chromium."""

import re
import shutil
from functools import partial

import httpx
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from benchmarks.server_process import TOKEN
from novelstream import ChangeDetector, Detector
from novelstream.service.demo import play, scenario
from tests.service.blobs import (
    COLUMNS,
    KNOWN,
    draw,
    fitted,
    fitted_monitor,
    readings,
    with_new_kind,
)
from tests.service.proxy import tls_proxy

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed; run .ci/install-chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def tab(browser):
    """`tab(address)` opens the page there, signed in, in a new tab of one browser window."""
    errors = []

    def open_tab(address, token=TOKEN):
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"{address}#token={token}")
        return page

    with browser.new_context(ignore_https_errors=True) as context:
        yield open_tab
    assert not errors


@pytest.fixture
def serve_this(serve, tmp_path):
    def serving(model, *tasks):
        model.save(tmp_path / "own.model")
        return serve(tmp_path / "own.model", tasks)

    return serving


@pytest.fixture(scope="module")
def asking():
    """A detector with requests, and no alert."""
    detector = fitted()
    detector.label_budget, detector.false_alert_interval = 0.05, 1e12
    detector.process(draw(600)[0])
    return detector


def send(client, rows):
    client.post("/v1/rows", json={"rows": rows}).raise_for_status()


def model_of(client):
    return Detector.from_bytes(client.get("/v1/model").content)


def answers(client):
    return [answer.text for answer in model_of(client).answers]


def says(page, part, words):
    expect(page.locator(f"#{part}")).to_contain_text(words)


def click(page, name):
    page.get_by_role("button", name=name, exact=isinstance(name, str)).first.click()


def ready(page):
    """Waits until keys answer the question on screen, and returns its row or group."""
    expect(page.locator("#question")).to_be_visible()
    expect(page.locator("body.keys-off")).to_have_count(0)
    return int(re.sub(r"\D", "", page.locator("#question-title").inner_text()))


def press(page, *keys):
    subject = ready(page)
    for key in keys:
        page.keyboard.press(key)
    return subject


def enter(page, label):
    return press(page, "l", *label, "Enter")


def choose(page, question):
    title = (
        f"Group {question.group}" if question.group >= 0 else f"Row {question.example_rows[0]:,}"
    )
    page.locator("#question-list button").filter(
        has=page.get_by_text(re.compile(f"^{title}(alert)?$"))
    ).click()
    expect(page.locator("#question-title")).to_have_text(title)


def test_from_signing_in_to_naming_undoing_and_losing_the_server(tab, serve):
    with serve() as client:
        page = tab(client.base_url, token="")
        for token in ("wrong", TOKEN):
            expect(page.locator("#refused")).to_be_visible(visible=token == TOKEN)
            page.get_by_label("Token").fill(token)
            page.keyboard.press("Enter")
        expect(page.locator("#no-rows")).to_be_visible()
        expect(page.get_by_text("Nothing to answer")).to_be_visible()

        send(client, with_new_kind())
        says(page, "reasons", "ports")
        says(page, "why", "fit no known class")
        expect(page.locator("#map .novel").first).to_be_visible()
        expect(page.locator("#examples .part")).to_contain_text(["Typical", "Newest", "Least"])
        group = press(page, "l", *"port sc")
        send(client, draw(5)[0])  # an update must not disturb the typing
        says(page, "figures", "605")
        page.keyboard.type("an\n")
        says(page, "toast", "is now the new class port scan")
        assert model_of(client).classes[-1] == "port scan"

        page.locator("#undo").click()
        says(page, "toast", "Took back")
        assert ready(page) == group
        assert "port scan" not in model_of(client).classes
        click(page, "Dismiss")
        says(page, "toast", "is dismissed")
        page.locator("#events").get_by_role("button", name="Undo").click()
        says(page, "toast", "Took back dismissing")
        click(page, re.compile("^It is"))
        says(page, "toast", "joins the class")
        assert not model_of(client).groups
    says(page, "problem", "out of date")
    with serve(port=client.base_url.port):
        expect(page.locator("#problem")).to_be_hidden()


def test_a_label_is_withdrawn_by_undo_at_any_later_time(tab, serve_this, asking):
    with serve_this(asking) as client:
        page = tab(client.base_url)
        assert TOKEN not in page.evaluate("location.href")
        row = enter(page, "tpyo")
        says(page, "events", f"Row {row} is labelled tpyo")
        second = press(page, "2")
        says(page, "events", f"Row {second} is labelled {asking.classes[1]}")
        third = press(page, "s")
        says(page, "events", f"Skipped row {third}")
        press(page, "u")
        says(page, "question-title", f"Row {third}")
        send(client, draw(1000, seed=4)[0])
        page.reload()
        page.locator("#events li", has_text="tpyo").get_by_role("button", name="Undo").click()
        says(page, "toast", f"Took back the label tpyo for row {row}")
        assert set(model_of(client).classes) == set(KNOWN)
        press(page, "u")
        says(page, "toast", f"for row {second}")
        assert not answers(client) and {row, second, third} <= set(model_of(client).pending)


def test_a_request_in_a_group_says_so_and_what_its_answer_did(tab, client):
    send(client, with_new_kind() + with_new_kind("flood", seed=3))
    page, detector = tab(client.base_url), model_of(client)
    groups = {group.id: group for group in detector.groups}
    choose(page, asked := next(each for each in detector.questions if each.within in groups))
    group = groups.pop(asked.within)
    says(page, "why", f"in group {group.id}, of {group.size} rows, and its label can answer them")
    press(page, "Enter")
    says(page, "events", f"That also answers group {group.id}")
    assert {each.id for each in model_of(client).groups} == set(groups)
    press(page, "u")
    says(page, "question-list", f"Group {group.id}alert")


def test_of_two_tabs_the_first_answer_stands_and_each_undoes_its_own(tab, serve_this, asking):
    with serve_this(asking) as client:
        first, second = tab(client.base_url), tab(client.base_url)
        row, held = ready(second), []
        second.route("**/v1/status", lambda route: held.append(route))  # it has yet to hear
        while not held:
            second.wait_for_timeout(50)
        assert enter(first, "dns") == row
        says(first, "toast", "is labelled dns")
        enter(second, "ntp")
        says(second, "toast", f"The question on row {row} has been answered by the label dns")
        second.unroute_all()
        second.evaluate("dispatchEvent(new Event('visibilitychange'))")
        says(second, "gone", "answered by the label dns")
        assert answers(client) == [f"the label dns for row {row}"]

        click(second, "Next question")
        expect(second.locator("#gone")).to_be_hidden()
        other = enter(second, "dns")
        says(first, "events", f"Row {other} is labelled dns")
        press(first, "u")
        says(first, "toast", f"Took back the label dns for row {row}")
        assert answers(client) == [f"the label dns for row {other}"]
        assert "dns" in model_of(client).classes


def test_typing_a_name_for_a_group_that_is_closed_meanwhile_changes_nothing(tab, client):
    send(client, with_new_kind() + with_new_kind("flood", seed=3))
    page = tab(client.base_url)
    group = press(page, "l", *"port ")
    client.post("/v1/dismiss", json={"group": group}).raise_for_status()
    says(page, "gone", f"dismissing group {group} has closed it")
    page.keyboard.type("scans u12\n")
    expect(page.locator("#label")).to_have_value("port scans u12")
    assert ready(page) == group and answers(client) == [f"dismissing group {group}"]


def test_a_second_enter_and_typing_during_a_slow_save_teach_nothing(tab, serve_this, asking):
    with serve_this(asking) as client:
        page = tab(client.base_url)
        ready(page)
        # The second press comes at the worst moment: just as the next row appears.
        page.locator("#question-title").evaluate("""title => {
            const key = new KeyboardEvent("keydown", {key: "Enter", bubbles: true});
            new MutationObserver(() => title.dispatchEvent(key)).observe(title, {childList: true});
        }""")
        row = press(page, "Enter")
        says(page, "events", f"Row {row} is labelled")
        held = []
        page.route("**/v1/teach", lambda route: held.append(route))
        other = press(page, "l", *"dns", "Enter", "Enter", *"s2", "Escape", *"su", "Enter")
        while not held:
            page.wait_for_timeout(50)
        held[0].continue_()
        says(page, "events", f"Row {other} is labelled dns")
        assert ready(page) not in (row, other) and len(held) == 1
        expect(page.locator("#label")).to_have_value("")
        assert len(answers(client)) == 2


def test_long_examples_are_wrapped_and_readable_to_the_end(tab, serve_this):
    note = "first line\n" + "many words " * 400 + "x" * 300 + "\nthe end"
    rows, labels = draw(450, seed=0)
    detector = Detector(columns={"note": "context"}).fit(
        [row | {"note": note} for row in rows], labels
    )
    detector.process([row | {"note": note} for row in with_new_kind()])
    with serve_this(detector) as client:
        page = tab(client.base_url)
        cell = page.locator("#examples .long div").first
        for width in (1300, 380):
            page.set_viewport_size({"width": width, "height": 700})
            assert cell.inner_text() == note
            assert cell.evaluate("cell => parseFloat(getComputedStyle(cell).fontSize)") >= 13
            assert cell.evaluate("cell => cell.scrollWidth <= cell.clientWidth")
            assert cell.evaluate("cell => (cell.scrollTop = 1e6, cell.scrollTop)") > 0
            assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_with_200_requests_unanswered_the_best_recent_ones_are_on_top(tab, serve_this):
    detector = fitted()
    detector.label_budget, detector.false_alert_interval = 0.1, 1e12
    assert len(detector.process(draw(6000)[0]).requests) > 300
    with serve_this(detector) as client:
        page = tab(client.base_url)
        says(page, "question-count", "the best 100 of")
        best = detector.questions[:10]
        titles = page.locator("#question-list strong").all_inner_texts()[:10]
        assert [title.lower().replace(",", "") for title in titles] == [q.subject for q in best]
        assert min(each.example_rows[0] for each in best if each.group < 0) > 4000
        assert str(press(page, "j")) in best[0].subject
        expect(page.locator("#question-title")).to_have_text(titles[1])


def test_a_known_class_is_offered_however_it_is_typed_and_all_keys_work(tab, serve_this, asking):
    detector = Detector.from_bytes(asking.to_bytes())
    detector.rename("web", "normal"), detector.rename("mail", "5")
    with serve_this(detector) as client:
        page = tab(client.base_url)
        for typed in ("normal ", "Normal"):
            row = press(page, "l", *typed)
            says(page, "give", "Use the class normal")
            page.keyboard.press("Enter")
            says(page, "events", f"Row {row} is labelled normal.")
        for key, label in {"1": "backup", "2": "normal", "5": "5"}.items():
            says(page, "events", f"Row {press(page, key)} is labelled {label}.")
        assert model_of(client).classes == detector.classes


def test_a_mixed_group_is_split_and_its_rows_are_safe_in_a_spreadsheet(tab, client):
    rows = [row | {"key": f"=é{row['key']}"} for row in with_new_kind()]
    send(client, rows)
    page, (group,) = tab(client.base_url), model_of(client).groups
    with page.expect_download() as download:
        click(page, "Download rows")
    table = pl.read_csv(download.value.path())
    assert table["row"].to_list() == group.rows
    assert table["key"].to_list() == ["'" + rows[row]["key"] for row in group.rows]
    click(page, "Split")
    says(page, "toast", "is now the groups")
    assert ready(page) in {part.id for part in model_of(client).groups} - {group.id}


def test_classes_are_counted_shown_renamed_merged_and_removed(tab, serve_this, asking):
    with serve_this(asking) as client:
        page = tab(client.base_url)
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("link", name="Classes").click()
        click(page, re.compile("^web"))
        says(page, "class-facts", f"{sum(asking.class_summary().counts['web'])} rows")
        says(page, "class-examples", asking.class_examples("web")[0]["key"])
        expect(page.locator("#class-course .recognised").first).to_be_visible()
        for typed, button, title in [("Web", "Rename", "Web"), ("MAIL", "Merge into mail", "mail")]:
            page.get_by_label("New name").fill(typed)
            click(page, button)
            says(page, "class-title", f"Class {title}")
        click(page, "Remove")
        says(page, "class-title", "backup")
        click(page, "Remove")
        says(page, "toast", "is the only class, so it cannot be forgotten. Nothing was changed.")
        assert model_of(client).classes == ["backup"]


def test_a_return_sums_up_what_happened_since_the_last_visit(tab, client):
    send(client, draw(50)[0])
    page = tab(client.base_url)
    says(page, "figures", "50")
    expect(page.locator("#since")).to_be_hidden()
    page.close()
    send(client, with_new_kind())
    page = tab(client.base_url)
    says(page, "since", "600 rows, 1 alert")
    expect(page.locator("#events .new").last).to_contain_text("New class")


def test_a_hung_server_shows_long_before_its_calls_are_given_up(tab, serve):
    stores = []

    async def find_store(worker):
        stores.append(worker.store)

    with serve(tasks=[find_store]) as client:
        page = tab(client.base_url)
        says(page, "pulse", "Waiting for rows")
        with stores[0].in_use:
            says(page, "problem", "the server is not answering")
        expect(page.locator("#problem")).to_be_hidden()


def test_markup_in_names_and_values_stays_text(tab, serve_this):
    markup = '<img src=x onerror="document.title=1"><i>'
    columns = [markup + name for name in COLUMNS]
    detector = fitted(columns)
    for label in list(detector.classes):
        detector.rename(label, markup + label)
    with serve_this(detector) as client:
        send(client, [row | {"key": markup} for row in with_new_kind(columns=columns)])
        page = tab(client.base_url)
        page.set_viewport_size({"width": 380, "height": 700})

        def check(*parts):
            for part in parts:
                says(page, part, markup)
            assert page.locator("main img, main i").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 380

        check("reasons", "examples", "events", "question-list", "why")
        choose(page, next(each for each in model_of(client).questions if each.group < 0))
        check("choices")
        page.get_by_role("link", name="Classes").click()
        check("class-list", "class-title", "class-examples")


def test_a_monitor_shows_open_and_past_incidents_with_all_their_metrics(tab, serve_this):
    with serve_this(fitted_monitor()) as client:
        page = tab(client.base_url)
        expect(page.get_by_text("No incident so far")).to_be_visible()
        high = [row | {"cpu": 40} for row in readings(30, seed=2)]
        send(client, readings(50, seed=1) + high)
        says(page, "incident-facts", "still open")
        says(page, "blamed", "cpu")
        says(page, "others", "memory")
        assert page.locator("#blamed path").get_attribute("d").count("L") == 79
        click(page, "Accept as the new normal")
        says(page, "events", "ended")
        expect(page.locator("#accept")).to_be_hidden()
        says(page, "incident-list", "cpu is 40")


def test_a_change_detector_shows_its_changes(tab, serve_this):
    with serve_this(ChangeDetector()) as client:
        send(client, readings(600) + readings(200, level=9, seed=1))
        says(tab(client.base_url), "events", "cpu")


def test_the_page_and_the_api_work_behind_a_tls_proxy_with_a_prefix(tab, client, tmp_path):
    with (
        tls_proxy(client.base_url, tmp_path) as (address, trust),
        httpx.Client(base_url=address, verify=trust, trust_env=False, timeout=120) as outside,
    ):
        assert outside.get("v1/status").status_code == 401
        outside.headers["Authorization"] = f"Bearer {TOKEN}"
        with outside.stream("GET", "v1/events/live?after=0") as feed:
            send(outside, with_new_kind())
            assert any("novel_class" in line for line in feed.iter_lines())
        page = tab(address)
        with page.expect_download():
            click(page, "Download rows")
        enter(page, "scan")
        page.get_by_role("link", name="Classes").click()
        says(page, "class-list", "scan")
        fetched = page.evaluate("performance.getEntriesByType('resource').map(each => each.name)")
        assert all(url.startswith(address) for url in [page.url, *fetched])


def test_the_demo_opens_on_an_unseen_digit(tab, serve_this):
    detector, rows = scenario()
    with serve_this(detector, partial(play, rows=rows)) as client:
        page = tab(client.base_url)
        says(page, "question-title", "Group")
        expect(page.locator("#examples .drawn").first).to_contain_text("█")
        expect(page.locator("#pulse")).to_have_text("Live")
