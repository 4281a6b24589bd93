"""Schemathesis calls every route with made-up input."""

import subprocess
import sys
from pathlib import Path

from meltemi_models.synthetic import SITES, synthetic
from support.processes import ADMIN_KEY, ok

CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def test_no_call_gets_a_500_or_an_answer_off_the_schema(installation):
    # With no worker, no made-up asset can have its weather fetched.
    api, site = installation.serve("serve", "--no-worker"), SITES["wind"]
    ok(api.put("/assets/island", json=site.model_dump()))
    api.push("/assets/island", synthetic(site, installation.now, 3))
    # Deletes spare the asset, so that the other routes have data to answer with.
    (installation.folder / "schemathesis.toml").write_text("""
        [[operations]]
        include-path-regex = "^/assets/.id./"
        parameters = { "path.id" = "island" }
        [[operations]]
        include-path = "/assets/{id}"
        parameters = { "path.id" = "other" }
        [[operations]]
        include-path-regex = "^/forecast"
        parameters = { "query.asset" = "island" }
    """)
    command = [Path(sys.executable).parent / "schemathesis", "run", f"{api.base_url}/openapi.json", "--checks", CHECKS]
    command += ["--header", f"Authorization: Bearer {ADMIN_KEY}", "--phases", "examples,fuzzing", "--seed", "1"]
    result = subprocess.run([*command, "--max-examples", "8"], cwd=installation.folder, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-9000:]
