"""Compose and Kubernetes files, against the real settings and commands and their own tools."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from streamminer.cli import main
from streamminer.settings import Settings, load

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
MANIFESTS = sorted(DEPLOY.glob("kubernetes/*.yaml"))


def output_of(*command, **variables):
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def commands_in(node):
    """Find each command line in a YAML document, and each line of a shell's script."""
    if isinstance(node, dict):
        command = node.get("command", [])
        if command[:1] == ["sh"]:
            yield from map(shlex.split, command[-1].splitlines())
        elif command:
            yield command
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from commands_in(child)


@pytest.mark.parametrize("file", ["Dockerfile", "compose.yaml", "kubernetes"])
def test_every_variable_is_a_setting_and_every_value_would_do(file):
    files = MANIFESTS if file == "kubernetes" else [DEPLOY / file]
    text = "\n".join(each.read_text() for each in files)
    found = re.findall(r"(STREAMMINER_\w+)(?:(?:=|: )(\S+))?", text)
    assert found
    for name, value in found:
        assert load({}, {name: value or "a-secret"}, None, {})


def test_every_command_line_would_be_accepted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("feed.jsonl").touch()
    documents = [each for file in MANIFESTS for each in yaml.safe_load_all(file.read_text())]
    lines = list(commands_in([COMPOSE, *documents]))
    ours = [line[1:] for line in lines if line[0] == "streamminer"]
    for name, *arguments in ours:
        main.commands[name].make_context(name, arguments)
    assert {name for name, *_ in ours} >= {"ingest", "miner", "api", "feed", "replay"}
    scripts = {line[0].removeprefix("/opt/") for line in lines if line[0].startswith("/opt/")}
    assert scripts == set(re.findall(r"!(services/.*)", (ROOT / ".dockerignore").read_text()))
    assert all(os.access(ROOT / script, os.X_OK) for script in scripts)


def test_compose_publishes_only_on_loopback():
    ports = [port for service in COMPOSE.values() for port in service.get("ports", ())]
    assert {port.partition(":")[0] for port in ports} == {"127.0.0.1"}


def test_compose_accepts_the_file_and_gives_the_api_its_token():
    tool = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]
    if (
        not shutil.which(tool[0])
        or subprocess.run([*tool, "version"], capture_output=True).returncode
    ):
        pytest.skip("Docker Compose is not installed")
    text = output_of(*tool, "-f", DEPLOY / "compose.yaml", "config", API_TOKEN="secret")
    variables = yaml.safe_load(text)["services"]["api"]["environment"]
    assert (variables["STREAMMINER_API_TOKEN"], "STREAMMINER_REDIS" in variables) == (
        "secret",
        True,
    )


@pytest.mark.skipif(not shutil.which("kubectl"), reason="kubectl is not installed")
def test_every_pod_is_confined_and_probed_on_a_port_that_it_serves():
    built = list(yaml.safe_load_all(output_of("kubectl", "kustomize", DEPLOY / "kubernetes")))
    [variables] = [each["data"] for each in built if each["kind"] == "ConfigMap"]
    settings = Settings(**load({}, variables, None, {}))
    pods = [each["spec"]["template"]["spec"] for each in built if each["kind"] == "Deployment"]
    cache = re.search(r"NUMBA_CACHE_DIR=(\S+)", (DEPLOY / "Dockerfile").read_text())[1]
    assert len(pods) == 3
    for pod in pods:
        assert (pod["securityContext"]["runAsNonRoot"], pod["enableServiceLinks"]) == (True, False)
        [role] = pod["containers"]
        for container in role, *pod.get("initContainers", ()):
            assert container["securityContext"]["readOnlyRootFilesystem"]
            assert cache in [mount["mountPath"] for mount in container["volumeMounts"]]
            assert container["resources"].keys() == {"requests", "limits"}
        ports = {port["name"]: port["containerPort"] for port in role["ports"]}
        served = settings.port if "api" in role["command"] else settings.health_port
        assert ports[role["livenessProbe"]["httpGet"]["port"]] == settings.health_port
        assert ports[role["readinessProbe"]["httpGet"]["port"]] == served
