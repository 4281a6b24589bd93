import os

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"
# Or each of some hundred processes would compile the whole project anew.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

import re
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from support.postgres import Postgres, find_binaries
from support.processes import Installation

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
Installation.forks = True


def lacking(tool):
    if os.environ.get("REQUIRE_ALL_TOOLS"):
        pytest.fail(f"{tool} is required here, and is not installed")
    pytest.skip(f"{tool} is not installed")


def pytest_terminal_summary(terminalreporter):
    databases = "SQLite and Postgres" if find_binaries() else "SQLite only: no Postgres binaries were found"
    terminalreporter.write_line(f"Databases: {databases}")


@pytest.fixture(scope="session")
def postgres():
    if not find_binaries():
        lacking("Postgres")
    with Postgres() as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def new_database(request):
    """Makes the URL of an empty database, or None for the default SQLite file."""
    return request.getfixturevalue("postgres").new_database if request.param == "postgres" else lambda: None


@pytest.fixture
def installation(tmp_path, new_database):
    with Installation(tmp_path, new_database()) as made:
        yield made


@pytest.fixture
def sqlite_installation(tmp_path):
    with Installation(tmp_path) as made:
        yield made


@pytest.fixture(scope="module")
def browser():
    """Real Chromium. Playwright holds the thread's event loop, so it is not kept for the whole session."""
    from playwright.sync_api import sync_playwright

    # The shell has no window to draw, and is the quickest.
    paths = map(shutil.which, ("chromium-headless-shell", "chromium", "chromium-browser"))
    path = next(filter(None, paths), None) or lacking("Chromium")
    flags = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--disable-gpu"]
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path, args=flags) as launched:
        # One context, so that Plotly's script is fetched and compiled once.
        yield launched.new_context()


@pytest.fixture
def page(browser):
    """With no cookies. `page.faults` lists script errors, and requests for other hosts, which cannot be reached."""
    browser.clear_cookies()
    browser.set_offline(False)
    with browser.new_page() as opened:
        opened.faults = []
        opened.on("pageerror", lambda error: opened.faults.append(str(error)))
        opened.on("console", lambda line: "Content Security Policy" in line.text and opened.faults.append(line.text))
        outside = re.compile(r"https?://(?!127\.0\.0\.1[:/])")
        opened.on("request", lambda request: outside.match(request.url) and opened.faults.append(request.url))
        yield opened


@pytest.fixture(scope="session")
def shared():
    """The folder of public datasets and sample exports, which are not part of the project."""
    folder = Path(os.environ.get("SHARED_DATA", Path(__file__).parents[2] / "shared"))
    if not (folder / "datasets").is_dir():
        pytest.skip("no public data: set SHARED_DATA to a folder with datasets/ and samples/")
    return folder


@pytest.fixture
def prometheus():
    """The paths of the server and of promtool."""
    return [shutil.which(name) or lacking("Prometheus") for name in ("prometheus", "promtool")]


@pytest.fixture
def program():
    """Finds a program, also among those that Debian keeps off a user's path."""
    return lambda name: shutil.which(name) or shutil.which(name, path="/usr/sbin") or lacking(name)
