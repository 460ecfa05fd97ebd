import csv
import re
import time
from contextlib import closing
from itertools import combinations, pairwise
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from streamminer.sources.simulation import RULES, Change, Planted, simulate
from streamminer.times import DAY_US
from tests import naive
from tests.browser import chromium
from tests.servers import free_port
from tests.web.shop import Shop

SCRIPT, MARKUP = "<script>", "<b>x</b>&lt;<img>"
HOSTILE = {"antecedent": SCRIPT, "consequent": MARKUP}
PAGES = ["overview", "rules", "rules?view=scatter", "rules?view=graph", "drift", "cart?item=gin"]
MIN_COUNT = 150

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def feed():
    """Eighteen days of two stores, in which the rule with markup for names halves."""
    rule = Planted((SCRIPT,), MARKUP, 0.8, 0.1)
    changes = [Change(Planted((SCRIPT,), MARKUP, 0.4), day=15)]
    receipts, _ = simulate(
        days=18, baskets_per_day=1_400, stores=2, rules=[*RULES, rule], changes=changes
    )
    baskets, times_us, stores, _ = receipts
    items = [baskets.items[item_id] for item_id in baskets.item_ids.tolist()]
    lists = (items[start:end] for start, end in pairwise(baskets.offsets.tolist()))
    rows = zip(times_us.tolist(), stores, lists, strict=True)
    return [{"ts": time_us, "store": store, "items": basket} for time_us, store, basket in rows]


@pytest.fixture(scope="module")
def window(feed):
    return [sale for sale in feed if sale["ts"] > feed[-1]["ts"] - 7 * DAY_US]


@pytest.fixture(scope="module")
def shop(feed):
    settings = {"min_count": MIN_COUNT, "max_length": 2, "window": "7d", "segment_by": "store"}
    with closing(Shop(**settings)) as shop:
        shop.mine(*feed, {"items": 5})
        yield shop


@pytest.fixture
def new_shop():
    with closing(Shop(port=free_port(), ignore=[])) as shop:
        yield shop


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A tab that fails its test on any error of a script, or any breach of the policy."""
    errors = []
    with closing(browser.new_context(viewport={"width": 1_280, "height": 900})) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.expose_function("breached", lambda directive: errors.append(directive))
        # Plotly tries a style sheet for maps, and to empty a style. Neither is missed.
        page.add_init_script("""addEventListener("securitypolicyviolation", (event) => {
            const harmless = /^style.*plotly/.test(event.violatedDirective + event.sourceFile);
            if (!harmless) breached(event.violatedDirective);
        })""")
        yield page
    assert not errors


def visit(page, shop, address, **params):
    query = f"?{urlencode(params, doseq=True)}" if params else ""
    page.goto(f"{shop.server.url}/#/{address}{query}")


def come_back(page):
    """Return to the tab, which brings it up to date without the wait for its next poll."""
    page.evaluate("dispatchEvent(new Event('visibilitychange'))")


def tile(page, label):
    return page.locator(".tiles > div", has=page.get_by_text(label, exact=True)).locator("strong")


def holding(sales, *items):
    return sum(set(items) <= set(sale["items"]) for sale in sales)


def strong_rules(sales):
    """Each strong rule's count and lift by brute force, keyed as the table shows it."""
    counts = naive.itemsets([sale["items"] for sale in sales], MIN_COUNT, max_length=2)
    return {
        f"{left} ⇒ {right}": (count, count * len(sales) / counts[left,] / counts[right,])
        for pair, count in counts.items()
        if len(pair) == 2
        for left, right in (pair, pair[::-1])
        if 10 * count >= 3 * counts[left,]
    }


def test_the_overview_tells_the_window_and_the_rejections_without_the_chart_library(
    page, shop, window
):
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(shop.server.url)
    expect(tile(page, "Window")).to_have_text(f"{len(window):,}")
    expect(tile(page, "Strong rules")).to_have_text(str(len(strong_rules(window))))
    expect(tile(page, "Open incidents")).to_have_text("1")
    expect(page.get_by_role("row", name="Rejected:").get_by_role("cell").last).to_have_text("1")
    assert all(url.startswith(shop.server.url) and "plotly" not in url for url in fetched)


def test_rules_are_folded_sorted_paged_and_searched_at_addresses_of_their_own(page, shop, window):
    rules, names = strong_rules(window), page.locator("a.rule")
    weak = sum(lift <= 1 for _, lift in rules.values())
    visit(page, shop, "rules")
    expect(page.locator("footer")).to_contain_text(f"of {len(rules) - weak}. {weak} rule")
    page.get_by_role("link", name="Show", exact=True).click()
    expect(page.locator("footer")).to_contain_text(f"1\N{EN DASH}50 of {len(rules)}.")

    page.get_by_role("link", name="Baskets").click()
    counts = [f"{count:,}" for count, _ in sorted(rules.values(), reverse=True)]
    expect(page.locator("td:nth-child(2)")).to_have_text(counts[:50])
    page.get_by_role("link", name="Next").click()
    expect(page.locator("td:nth-child(2)")).to_have_text(counts[50:100])

    page.keyboard.type("/tonic")
    found = sorted(name for name in rules if "tonic" in name)
    expect(names).to_have_count(len(found))
    page.reload()
    expect(page.get_by_role("searchbox")).to_have_value("tonic")
    assert sorted(names.all_text_contents()) == found

    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    rows = csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines())
    assert sorted(f"{row['antecedent']} ⇒ {row['consequent']}" for row in rows) == found


def test_a_segment_holds_from_page_to_page(page, shop, window):
    visit(page, shop, "rules")
    page.get_by_label("Segment").select_option("s2")
    own = f"{sum(sale['store'] == 's2' for sale in window):,}"
    expect(page.locator("main > header")).to_contain_text(f"{own} baskets")
    page.get_by_role("link", name="Overview").click()
    expect(tile(page, "Window")).to_have_text(own)
    visit(page, shop, "rules", segment="s9")
    expect(page.locator("main")).to_contain_text("no such segment")


def test_a_rule_is_told_in_a_sentence_and_plotted_with_its_incident(page, shop, feed, window):
    visit(page, shop, "drift")
    page.get_by_role("heading", level=3).get_by_role("link").click()
    trials, count = holding(window, SCRIPT), holding(window, SCRIPT, MARKUP)
    sentence = f"Of the {trials:,} baskets with {SCRIPT}, {count / trials:.0%} also hold {MARKUP},"
    expect(page.locator(".lead")).to_contain_text(sentence)
    expect(page.locator(".shapelayer path")).to_have_count(1)
    expect(page.locator(".levels strong")).to_have_text(
        [re.compile(r"^[78]\d%"), re.compile("^[34]")]
    )

    low, high, plotted = page.locator(".chart").evaluate("({ data }) => data.map(({ y }) => y)")
    first = [sale for sale in feed if sale["ts"] // DAY_US == feed[0]["ts"] // DAY_US]
    assert plotted[0] == pytest.approx(holding(first, SCRIPT, MARKUP) / holding(first, SCRIPT))
    assert len(plotted) == 18
    expect(page.locator(".scatterlayer .point").first).to_be_in_viewport()
    expect(page.locator(".xtick").first).to_contain_text("2025")
    assert all(a < b < c for a, b, c in zip(low, plotted, high, strict=True))


def test_a_rule_that_is_weak_rare_or_senseless_says_so(page, shop):
    visit(page, shop, "rule", antecedent="milk", consequent="beer")
    expect(tile(page, "Strong")).to_have_text("No")
    visit(page, shop, "rule", antecedent="milk", consequent="caviar")
    expect(page.locator(".lead")).to_contain_text(f"Fewer than {MIN_COUNT} of")
    visit(page, shop, "rule", antecedent="milk")
    expect(page.locator("main")).to_contain_text("a rule needs a consequent")


def test_markup_in_names_stays_text_in_labels_and_tooltips(page, shop):
    def point_at(mark, action):
        box = page.locator(mark).last.bounding_box()
        action(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    for address, params, mark in [
        ("drift", {}, ".bars .point"),
        ("rules", {"view": "graph", "item": SCRIPT}, ".trace:has(text) .point >> nth=1"),
        ("rules", {"view": "scatter", "q": "script img"}, ".chart:has(.colorbar) .point"),
    ]:
        visit(page, shop, address, **params)
        point_at(mark, page.mouse.move)
        expect(page.locator(".hovertext")).to_contain_text(SCRIPT)
        expect(page.locator(".hovertext")).to_contain_text(MARKUP)
        if params.get("view") != "scatter":
            expect(page.locator(".ytick, .textpoint").filter(has_text=MARKUP)).to_have_count(1)
        expect(page.locator("main :is(script, img, b)")).to_have_count(0)
    point_at(mark, page.mouse.click)
    expect(page.get_by_role("heading", level=1)).to_contain_text(SCRIPT)


def test_a_cart_is_filled_from_the_keyboard_and_gets_reasons(page, shop, window):
    visit(page, shop, "cart")
    best = page.locator("ol.rows > li").first
    expect(best).to_contain_text("A best seller")
    page.keyboard.type("/<SCR\n")
    expect(best.get_by_role("heading")).to_have_text(MARKUP)
    expect(best).to_contain_text(f"with {SCRIPT} · {holding(window, SCRIPT, MARKUP)} baskets")
    expect(page.get_by_role("searchbox")).to_be_focused()
    page.get_by_label(f"Remove {SCRIPT}").press("Enter")
    expect(best).to_contain_text("A best seller")


def test_every_page_fits_a_narrow_screen_and_the_theme_is_remembered(page, shop):
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    for address in [*PAGES, f"rule?{urlencode(HOSTILE)}"]:
        page.goto(f"{shop.server.url}/#/nowhere")
        expect(page.locator("main")).to_contain_text("no such page")
        visit(page, shop, address)
        expect(page.get_by_role("heading", level=1)).to_be_visible()
        expect(page.locator(".chart:empty")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, address
    paper = page.locator(".main-svg").first
    expect(paper).to_have_css("background-color", "rgb(25, 28, 33)")
    page.get_by_title("light and dark").click()
    expect(paper).to_have_css("background-color", "rgb(255, 255, 255)")
    page.reload()
    expect(page.locator("#bar")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_an_empty_a_busy_and_a_lost_pipeline_are_told_apart(page, new_shop):
    main, notices = page.locator("main"), page.get_by_role("status")
    visit(page, new_shop, "drift")
    expect(main).to_contain_text("No receipts yet")
    new_shop.send(*[{"items": ["tea", "milk"]}] * 2, {"items": ["jam"]})
    come_back(page)
    expect(main).to_contain_text("Catching up")
    new_shop.mine()
    come_back(page)
    expect(main).to_contain_text("Still learning")

    new_shop.server.close()
    page.get_by_role("link", name="Rules").click()
    expect(notices).to_contain_text("Disconnected")
    expect(main).to_contain_text("Not connected")
    new_shop.serve()
    expect(main).to_contain_text("tea ⇒ milk")
    expect(notices).to_be_empty()


def test_a_silent_miner_is_named_above_its_last_rules(page):
    with closing(Shop(now_ns=lambda: time.time_ns() - 3 * 3_600 * 10**9)) as shop:
        shop.mine(*[{"ts": time.time() - 4 * 3_600, "items": ["tea", "milk"]}] * 2)
        visit(page, shop, "rules", all=1)
        expect(page.get_by_role("status")).to_contain_text("silent. It last wrote 3 hours ago")
        expect(page.locator("a.rule")).to_have_count(2)


def test_each_other_reason_for_stale_rules_is_named(page, shop):
    status = shop.get("/v1/status")
    page.route("**/v1/status*", lambda route: route.fulfill(json=status))
    visit(page, shop, "rules")
    for status["stale"], notice in {
        "no ingest": "Ingest is not running",
        "held back": "Ingest is held back",
        "waiting for the clock": "Baskets are waiting",
        "feed quiet": "No basket has entered",
    }.items():
        come_back(page)
        expect(page.get_by_role("status")).to_contain_text(notice)


def test_updates_leave_the_scroll_the_focus_and_the_typing_alone(page, new_shop):
    pairs = [f"item{one} item{one}b" for one in range(20)]
    new_shop.sell(*pairs * 2)
    visit(page, new_shop, "rules", sort="count")
    last = page.get_by_role("link", name=page.locator("a.rule").last.inner_text(), exact=True)
    last.focus()
    scrolled = page.evaluate("scrollY")
    new_shop.sell(*[last.inner_text().replace("⇒", "")] * 5)
    expect(page.locator("td:nth-child(2)").first).to_have_text("7")
    expect(last).to_be_focused()
    assert page.evaluate("scrollY") == scrolled > 0

    page.keyboard.type("/iem")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    new_shop.sell("tea")
    come_back(page)
    expect(page.locator("main > header")).to_contain_text("46 baskets")
    page.keyboard.type("t")
    expect(page.get_by_role("searchbox")).to_have_value("item")


def test_a_paused_page_asks_for_nothing_until_it_is_resumed(page, new_shop):
    new_shop.sell("tea milk", "tea milk")
    page.clock.install()
    visit(page, new_shop, "overview")
    expect(tile(page, "Window")).to_have_text("2")
    page.get_by_role("button", name="Live").click()
    page.evaluate(
        "window.asked = 0; const ask = fetch; fetch = (...all) => (asked++, ask(...all)); 0"
    )
    new_shop.sell("jam")
    page.clock.run_for(5_000)
    assert page.evaluate("asked") == 0
    page.get_by_role("button", name="Paused").click()
    expect(tile(page, "Window")).to_have_text("3")
    expect(tile(page, "Feed rate")).to_have_text(re.compile(r"0\.[0-2]\d*"))


def test_the_token_is_asked_for_once_and_stays_out_of_every_address(page):
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    with closing(Shop(api_token="swordfish")) as shop:
        shop.sell("tea milk", "tea milk", "jam")
        visit(page, shop, "rules")
        expect(page.get_by_label("API token")).to_be_focused()
        page.keyboard.type("sword\n")
        expect(page.locator("main")).to_contain_text("That is not the token")
        page.keyboard.type(" sword")
        with page.expect_response("**/v1/segments"):
            come_back(page)  # As from a password manager.
        page.keyboard.type("fish \n")
        expect(page.locator("a.rule")).to_have_count(2)
        page.reload()
        with page.expect_download() as download:
            page.get_by_role("link", name="Download CSV").click()
        assert download.value.suggested_filename == "rules.csv"
        assert download.value.path().read_bytes() == shop.http.get("/v1/rules?format=csv").content
    assert "sword" not in "".join([*urls, page.url])


def test_one_of_500_segments_is_found_by_typing(page, new_shop, monkeypatch):
    new_shop.sell("tea milk", "tea milk", "jam", store="Leeds 41")
    new_shop.sell("jam", store="Leeds 4")
    names = [*new_shop.lookups.segments(), *(f"York {number}" for number in range(498))]
    monkeypatch.setattr(new_shop.lookups, "segments", lambda: sorted(names))
    page.set_viewport_size({"width": 340, "height": 700})
    visit(page, new_shop, "overview")
    box, options = page.get_by_label("Segment"), page.locator("datalist option")
    expect(options).to_have_count(501)
    listed = options.evaluate_all("all => all.map(({ value }) => value)")
    assert listed[3:] == names[3:]
    for typed, baskets in [("eds 41", "3"), ("Leeds 4", "1"), ("all", "4")]:
        box.press_sequentially(typed + "\n")
        expect(tile(page, "Window")).to_have_text(baskets)
    expect(box).to_have_attribute("placeholder", "All segments")
    assert page.evaluate("document.documentElement.scrollWidth") <= 340


def test_items_go_by_their_names_in_the_catalog(page, tmp_path):
    (catalog := tmp_path / "products.csv").write_text("sku,name\n1,Green tea\n2,Oat milk\n")
    with closing(Shop(catalog=str(catalog))) as shop:
        shop.sell("1 2", "1 2", "3")
        visit(page, shop, "rule", antecedent=1, consequent=2)
        expect(page).to_have_title("Green tea ⇒ Oat milk · streamminer")
        assert shop.get("/dashboard/items", q="MILK oat")["items"] == ["2"]


def test_neighbours_are_the_partners_in_two_item_rules_with_a_lift_above_1(new_shop):
    new_shop.sell(*["a b c bag"] * 3, *["c d bag"] * 2, *["e bag"] * 4)
    answer = new_shop.get("/dashboard/neighbours", item="a")
    assert (sorted(answer["neighbours"]), answer["total"]) == (["b", "c"], 2)
    drawn = {tuple(sorted(rule["antecedent"] + rule["consequent"])) for rule in answer["rules"]}
    assert drawn == set(combinations("abc", 2))
    assert new_shop.get("/dashboard/neighbours")["item"] == "c"
    assert new_shop.get("/dashboard/neighbours", item="bag")["rules"] == []


def test_only_the_pages_own_files_are_served_and_allowed_to_run(new_shop):
    policy = new_shop.http.get("/").headers["content-security-policy"]
    assert "default-src 'none'; script-src 'self';" in policy
    assert "unsafe" not in policy
    assert new_shop.http.get("/dashboard/static/main.js").status_code == 200
    assert new_shop.http.get("/dashboard/static/%2e%2e/files.py").status_code == 404
    assert new_shop.http.get("/dashboard/rule?period=year").status_code == 400
