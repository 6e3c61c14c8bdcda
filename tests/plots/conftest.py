from asyncio import _set_running_loop, get_running_loop
from contextlib import ExitStack

import pytest
from browsing import Solver, run_solver, write_without_figures
from playwright.sync_api import sync_playwright

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]


@pytest.fixture(scope="session")
def chromium(program):
    """Playwright leaves its event loop marked as running, which would stop any later test from starting its own."""
    with sync_playwright() as driver:
        browser, loop = driver.chromium.launch(executable_path=program("chromium"), args=OFFLINE), get_running_loop()
        _set_running_loop(None)
        yield browser, loop
        _set_running_loop(loop)


@pytest.fixture
def browser(chromium):
    browser, loop = chromium
    _set_running_loop(loop)
    yield browser
    _set_running_loop(None)


@pytest.fixture
def visit(browser):
    """Opens a folder's report in a new tab, and fails the test on any error or any request for the network."""
    problems = []
    with ExitStack() as stack:

        def open_report(folder, view="", **options):
            page = stack.enter_context(browser.new_page(**options))
            page.on("pageerror", lambda error: problems.append(error))
            page.on("console", lambda message: "FILE_NOT_FOUND" in message.text or problems.append(message.text))
            page.on(
                "request", lambda request: request.url.startswith(("file:", "data:")) or problems.append(request.url)
            )
            page.goto(f"{(folder / 'report.html').as_uri()}#/{view}")
            page.wait_for_selector("main h1")
            return page

        yield open_report
    assert not problems


@pytest.fixture
def opened(lab, visit):
    """Opens the report of the lab's runs. With `command`, the report is written by that command of `plots`."""

    def open_report(command=None, **options):
        if command:
            assert lab.plots(command).status == 0
        else:
            write_without_figures(lab.out)
        return visit(lab.out, **options)

    return open_report


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """Runs A to D are on the same tasks. E has another metric, F has fresh tasks, and G has more tasks."""
    folder = tmp_path_factory.mktemp("study")
    controls = ["voting", "alone", "placebo"]
    run_solver(folder, "weak", Solver([1]))
    run_solver(folder, "strong", Solver([0], range(1, 14)), agents=2, rounds=2, control=controls)
    run_solver(folder, "close", Solver(range(1, 13)), protocol="vote", agents=2)
    run_solver(folder, "middling", Solver(range(1, 8)))
    run_solver(folder, "soft", Solver([1, 2]), soft_eval=True)
    run_solver(folder, "fresh", Solver([]), data="fresh/1", n_data=6, agents=2, rounds=2, control=["voting"])
    run_solver(folder, "long", Solver(range(5)), tasks=205)
    write_without_figures(folder)
    return folder
