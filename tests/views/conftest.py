import os
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

import q_learning as ql

OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def trained():
    return ql.train("shortcut", preset="textbook", episodes=600)


@pytest.fixture
def spoiled():
    """The maze's exact table, but that cell (1, 0) prefers to walk into the wall on its right."""
    q = ql.solve("maze").q.copy()
    q[ql.maze().state_at(1, 0), 1] = 11.0
    return ql.check("maze", q)


@pytest.fixture(scope="session")
def labels():
    return [
        "<script>document.title='broken'</script>",
        "</script><img src=x onerror=alert(1)>",
        "[red]",
        "=1+1",
        "-1",
        "$\\bad{$",
        "{{ 7 * 7 }}",
        "größe 北京",
        "\x1b[2Jbell\x07\nline",
    ]


@pytest.fixture(scope="session")
def labelled(labels):
    """A chain with costs. Action 0 costs 1 and action 1 costs 2; both move on to the next state."""
    n = len(labels)
    state, action = np.divmod(np.arange(2 * n), 2)
    return ql.TabularModel.from_transitions(
        state,
        action,
        state + 1,
        1.0,
        -1.0 - action,
        states=[*labels, "end"],
        actions=["<b>$a^{$</b>", "[bold]"],
        start=0,
        costs=True,
    )


@pytest.fixture(scope="session")
def open_map():
    def make(rows, columns):
        lines = ["S".ljust(columns, "."), *["." * columns] * (rows - 2), "G".rjust(columns, ".")]
        return ql.parse_map("\n".join(lines) + "\n\nG -1")

    return make


# Playwright keeps an event loop running in this thread, which must not outlast these tests.
@pytest.fixture(scope="module")
def browser():
    program = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if program is None:
        pytest.skip("These tests need chromium on PATH, or its path in CHROMIUM.")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=OFFLINE)
        yield chromium
        chromium.close()


@pytest.fixture
def visit(browser, tmp_path):
    """Open a result's report. The test then fails on any error, dialog or outside request."""
    page, faults, file = browser.new_page(), [], tmp_path / "report.html"
    page.set_default_timeout(20_000)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    own = ("data:", file.as_uri())
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))

    def open_report(result, width=1200):
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(ql.report(result, file).as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")
        return page

    yield open_report
    page.close()
    assert faults == []
