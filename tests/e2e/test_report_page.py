"""The report page and the flame graph in headless Chromium."""

import pytest
from exporting import (HOSTILE_NAMES, shown, start_chromium, traced_on_demand, write_calls,
                       write_hostile_program, write_small_program)
from handmade import write_thread
from selenium.webdriver import ActionChains, Keys
from servers import wait_until


class Page:
    def __init__(self, driver, work):
        self.driver = driver
        self.work = work

    def open(self, *arguments, kind="html", name="report.html"):
        self.work.tool("analyze", "--export", kind, "-o", "out", *arguments)
        path = self.work.path / "out" / name
        self.driver.get(path.as_uri())
        wait_until(lambda: self.texts("#detail > *, .frame"))
        return path

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(item => item.textContent)",
            selector)

    def names(self):
        return self.texts("#grid-body .name .code")

    def go_to(self, page):
        self.find(f"nav a[href='#{page}']").click()
        wait_until(self.find(f"#{page}-page").is_displayed)


@pytest.fixture(scope="module")
def chromium():
    with start_chromium() as driver:
        yield driver


@pytest.fixture
def page(chromium, work):
    yield Page(chromium, work)
    assert chromium.get_log("browser") == []


def test_the_table_sorts_filters_and_leads_to_details(page, work):
    write_small_program(work)
    page.open()
    assert page.names() == ["main", "walk", "parse", "read"]
    assert page.texts("#totals dd") == ["8", "4", "2", "1.00 ms"]
    page.find("#grid-head span:nth-child(2) button").click()
    assert page.names()[0] == "parse"
    page.find("#filter").send_keys("RSE")
    assert page.names() == ["parse"]

    page.find("#grid-body .row").click()
    wait_until(lambda: page.texts("#detail h2") == ["parse"])
    assert page.texts("#slowest tbody tr:first-child td") == [
        "250 µs", "460 µs", "11", "–", '("a b", 3) = 7']
    assert page.texts("#callers tbody td")[:3] == ["main", "2", "300 µs"]
    page.driver.execute_script("document.querySelector('#callees a').click()")
    wait_until(lambda: page.texts("#detail h2") == ["read"])
    page.go_to("threads")
    assert page.texts(".threads tbody tr:last-child td")[:6] == [
        "11", "", "10", "1", "250 µs", "parse"]
    assert page.driver.execute_script("return performance.getEntriesByType('resource')") == []


def test_the_charts_hold_every_call_and_the_tail_names_its_cause(page, work):
    calls = []
    for index in range(2000):
        start, is_slow = index * 10_000, index % 100 == 0
        calls.append(("handle", start, start + (9000 if is_slow else 1000 + index % 50)))
        calls += [("rehash", start + 100, start + 8100)] * is_slow
    write_calls(work, calls)
    page.open()
    assert "rehash" in page.texts(".finding p")[0]
    for marks, pattern in [(".target", r"\n([\d,]+) call"), (".cell", r"^([\d,]+) call")]:
        assert page.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].reduce((sum, mark) => sum +"
            "Number(mark.dataset.tip.match(arguments[1])[1].replace(',', '')), 0)",
            marks, pattern) == 2000


def test_a_single_long_call_has_no_charts_and_shows_the_collectors_pause(page, work):
    write_thread(work, ["6 100 2000000\n", ("main", 0, 1200 * 10**9)])
    page.open()
    assert page.texts(".chart, .finding") == []
    assert page.texts("#slowest td")[:2] == ["20.0 min", "2.00 ms"]


def test_hostile_text_stays_text(page, work):
    names = set(write_hostile_program(work))
    page.open()
    assert {shown(name) for name in page.names()} == names
    assert HOSTILE_NAMES[0] in page.texts("#slowest td:last-child")[0]
    page.go_to("flame")
    assert set(page.texts(".frame text")) == {"all", *names}
    page.go_to("threads")
    assert (len(page.texts("script")), page.texts("img")) == (2, [])
    assert page.driver.execute_script("return window.pwned") is None


@pytest.mark.parametrize("kind, name, search, matches", [
    ("html", "report.html", "#flame-search", "#flame-matches"),
    ("flame", "flame.svg", "#search", "#matches")])
def test_the_flame_graph_zooms_and_searches(page, work, kind, name, search, matches):
    write_small_program(work)
    page.open(kind=kind, name=name)
    if kind == "html":
        page.go_to("flame")
    ActionChains(page.driver).click(page.find(search)).send_keys("walk").perform()
    assert page.texts(matches) == ["32.0% match"]
    page.find(".frame:nth-child(3) text").click()
    assert page.texts(".frame:not(.outside) text") == ["all", "main", "walk", "walk", "read"]
    assert page.find(".frame:nth-child(4)").get_dom_attribute("width") == "50%"
    ActionChains(page.driver).send_keys(Keys.ESCAPE).perform()
    assert page.texts(".frame.outside") == []


def test_histograms_alone_make_a_page_that_tells_what_is_missing(page, work):
    with traced_on_demand(work, configuration="work\nno_such_function", FORMAT="stats") as call:
        call(500)
        call(None)
    page.open()
    assert "500 calls" in page.texts("#detail p")[0]
    assert len(page.texts(".chart")) == 1
    page.go_to("problems")
    assert page.texts("#problems-page td")[:3] == ["no_such_function", "", "missing"]


def test_ten_thousand_functions_make_a_small_page_with_few_elements(page, work):
    write_calls(work, [(f"function_{index % 10_000}", 100 * index, 100 * index + 1 + index % 97)
                       for index in range(50_000)])
    assert page.open().stat().st_size < 1_500_000
    assert len(page.names()) < 100
    page.find("#filter").send_keys("_9999")
    assert page.names() == ["function_9999"]
