"""The service behind a real PgBouncer, and behind a real TLS proxy."""

import socket
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from meltemi_models.synthetic import SITES, synthetic
from support.processes import ADMIN_KEY, Installation, free_port, kill, ok, wait_for


@contextmanager
def listening(command, port, **options):
    def answers():
        assert process.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    process = subprocess.Popen(command, start_new_session=True, **options)
    try:
        wait_for(answers)
        yield
    finally:
        kill(process)


@pytest.fixture
def pooled_url(postgres, program):
    """Of a new database, through a pool that lends each transaction the session that has rested longest."""
    port, name = free_port(), postgres.new_database().rpartition("/")[2]
    settings = postgres.folder / f"{name}.ini"
    settings.write_text(
        f"[databases]\n{name} = host=127.0.0.1 port={postgres.port} user=meltemi\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 8\nserver_round_robin = 1\n"
    )
    with listening([program("pgbouncer"), "--quiet", settings], port, user=postgres.user):
        yield f"postgresql://meltemi@127.0.0.1:{port}/{name}"


def test_everything_works_through_pgbouncer_in_transaction_mode(pooled_url, tmp_path):
    with Installation(tmp_path, pooled_url) as installation:
        starts = [installation.start("migrate") for _ in range(2)]
        assert [process.wait(90) for process in starts] == [0, 0], installation.log
        api = installation.serve()
        asset = api.new_asset(SITES["load"], retrain_every="P7D", forecast_every="PT1H")
        api.push(asset, synthetic(SITES["load"], installation.now, 15))
        with ThreadPoolExecutor(5) as pool:
            rows = ({"time": f"2026-01-{day:02}", "humidity": 50} for day in range(1, 26))
            answers = pool.map(lambda row: api.post(f"{asset}/readings", json=row), rows)
            assert [ok(answer)["changed"] for answer in answers] == [1] * 25
        wait_for(lambda: ok(api.day_ahead(asset))["status"] == "ok")
        assert installation.run("backup", tmp_path / "backup.zip").returncode == 0
        assert "prepared statement" not in installation.log


def test_the_cookie_is_secure_behind_a_tls_proxy_on_another_address(sqlite_installation, program, tmp_path):
    api, port = sqlite_installation.serve("serve", "--no-worker"), free_port()
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=proxy -addext subjectAltName=IP:127.0.0.1"
    command = [program("openssl"), *request.split(), "-keyout", "tls.key", "-out", "tls.crt"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    folders = "".join(f"{use}_temp_path {use}; " for use in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid nginx.pid; events {{}}
        http {{ access_log off; {folders}
            server {{
                listen 127.0.0.1:{port} ssl; ssl_certificate tls.crt; ssl_certificate_key tls.key;
                location / {{
                    proxy_pass {api.base_url}; proxy_bind 127.0.0.2;
                    proxy_set_header Host $http_host; proxy_set_header X-Forwarded-Proto $scheme;
        }} }} }}""")
    trust = ssl.create_default_context(cafile=tmp_path / "tls.crt")
    with (
        listening([program("nginx"), "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"], port),
        httpx.Client(base_url=f"https://127.0.0.1:{port}", verify=trust, trust_env=False) as browser,
    ):
        assert "; Secure" in browser.post("/login", data={"key": ADMIN_KEY}).headers["set-cookie"]
        assert "There are no assets yet" in browser.get("/").text
    assert "Secure" not in api.post("/login", data={"key": ADMIN_KEY}).headers["set-cookie"]
