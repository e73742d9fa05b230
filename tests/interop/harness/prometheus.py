"""promtool, and a Prometheus that scrapes a federation as deploy/monitoring/prometheus.yml would."""

import json
import re
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from .federation import Federation
from .machine import ROOT, TARGET, lasting_port
from .programs import Programs
from .waiting import PATIENCE_SECONDS
from .web import fetch

MONITORING = ROOT / "deploy/monitoring"


def _find(program: str) -> str:
    found = shutil.which(program, path=TARGET / "prometheus/usr/bin") or shutil.which(program)
    assert found, f"{program} is missing; run tests/install-tools"
    return found


def promtool(*arguments: str | Path, text: str = "") -> None:
    """Fails unless promtool accepts its arguments and `text`."""
    command = [_find("promtool"), *arguments]
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=PATIENCE_SECONDS)
    assert done.returncode == 0, done.stdout + done.stderr


class Prometheus:
    def __init__(self, programs: Programs, federation: Federation, folder: Path) -> None:
        def job(name: str) -> dict[str, Any]:
            targets = [
                {"targets": [it.address], "labels": {"subcluster": it.subcluster} if it.subcluster else {}}
                for it in federation.daemons(name.removeprefix("steelwool-"))
            ]
            return {"job_name": name, "static_configs": targets}

        jobs = re.findall(r"job_name: (\S+)", (MONITORING / "prometheus.yml").read_text())
        config = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(MONITORING / "alerts.yml")],
            "scrape_configs": [job(name) for name in jobs],
        }
        (folder / "prometheus.yml").write_text(json.dumps(config))
        self._address = f"127.0.0.1:{lasting_port()}"
        command = [
            _find("prometheus"),
            f"--config.file={folder / 'prometheus.yml'}",
            f"--storage.tsdb.path={folder / 'data'}",
            f"--web.listen-address={self._address}",
        ]
        programs.start(*command).wait_for("it is ready", self._is_ready)

    def _is_ready(self) -> bool:
        with suppress(OSError):
            return fetch(f"http://{self._address}/-/ready").status == 200
        return False

    def _get(self, path: str) -> dict[str, Any]:
        return fetch(f"http://{self._address}/api/v1/{path}").json()["data"]

    def query(self, expression: str) -> list[tuple[dict[str, str], float]]:
        """Each series' labels and value. Fails if it is not PromQL."""
        results = self._get(f"query?{urlencode({'query': expression})}")["result"]
        return [(result["metric"], float(result["value"][1])) for result in results]

    def rules(self) -> list[dict[str, Any]]:
        return [rule for group in self._get("rules")["groups"] for rule in group["rules"]]

    def alerts(self) -> set[str]:
        """The names of those that are pending or firing."""
        return {alert["labels"]["alertname"] for alert in self._get("alerts")["alerts"]}
