"""The real kubectl and our plugins, given the same kubeconfig and flags. The servers' audit logs say who came."""

import base64
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import pytest

from kubectl_plugins.cluster.client import connect
from kubectl_plugins.dev.sandbox.controlplane import ControlPlane, free_ports
from tests.support.olm import Stage
from tests.support.programs import Kubectl, environment, programs
from tests.support.proxy import FaultProxy, Tunnel

REFUSED = None
PLUGIN = """
import json, os, sys
folder = os.path.dirname(os.path.abspath(__file__))
open(folder + "/calls", "a").write(os.environ["KUBERNETES_EXEC_INFO"] + "\\n")
print(os.environ.get("PROMPT", ""), file=sys.stderr, end="")
status = json.load(open(folder + "/status.json"))
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
sys.exit(int(os.environ.get("FAIL", 0)))
"""


def openssl(folder, words):
    subprocess.run(["openssl", *words.split()], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def rig(control_plane_programs, tmp_path_factory):
    if not shutil.which("openssl"):
        pytest.skip("openssl is not on PATH")
    folder = tmp_path_factory.mktemp("rig")
    # As older clusters made theirs: a CA with no key usage, and certificates with no key identifiers.
    bare = "subjectKeyIdentifier=none\nauthorityKeyIdentifier=none\n"
    (folder / "x.cnf").write_text(
        f"[req]\ndistinguished_name=dn\n[dn]\n[ca]\nbasicConstraints=CA:TRUE\n[leaf]\nsubjectAltName=IP:127.0.0.1\n{bare}"
    )
    key = "-config x.cnf -newkey rsa:2048 -nodes"
    openssl(folder, f"req -x509 {key} -extensions ca -keyout ca.key -out ca.crt -subj /CN=old-ca -days 2")
    for name in ("carol", "front"):
        openssl(folder, f"req {key} -keyout {name}.key -out {name}.csr -subj /CN={name}/O=devs")
        signing = "-CA ca.crt -CAkey ca.key -CAcreateserial -days 2 -extfile x.cnf -extensions leaf"
        openssl(folder, f"x509 -req -in {name}.csr {signing} -out {name}.crt")
    rules = [{"level": "Metadata", "verbs": ["list"], "omitStages": ["RequestReceived"]}]
    (folder / "audit.json").write_text(json.dumps({"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}))
    flags = [f"--client-ca-file={folder}/ca.crt", f"--audit-policy-file={folder}/audit.json"]
    flags += ["--audit-log-path=audit.log", "--anonymous-auth=false"]
    with (
        ControlPlane(control_plane_programs, flags=flags) as a,
        ControlPlane(control_plane_programs, flags=flags) as b,
        FaultProxy(a, tls=(folder / "front.crt", folder / "front.key"), prefix="/k8s/clusters/one") as front,
        Tunnel() as tunnel,
    ):
        yield SimpleNamespace(folder=folder, a=a, b=b, front=front, tunnel=tunnel, robot=token_of(a, "robot"))


def token_of(plane, account):
    cluster, path = plane.connect(), "/api/v1/namespaces/default/serviceaccounts"
    cluster.request("POST", path, body={"metadata": {"name": account}})
    return cluster.request("POST", f"{path}/{account}/token", body={"spec": {}}).text("status.token")


class Setup:
    """Writes kubeconfigs in which context `a` is the admin at server A, and `b` the admin at server B."""

    def __init__(self, rig, folder):
        self.rig, self.folder, self.env, self.flags = rig, folder, {"HOME": str(folder)}, []

    def server(self, plane):
        return {"server": f"https://127.0.0.1:{plane.port}", "certificate-authority": str(plane.certificate)}

    def write(self, name="config", current="a", cluster=None, user=None, namespace=None, only="ab", encode=str.encode):
        rig = self.rig
        entries = {
            "a": (self.server(rig.a) | (cluster or {}), {"token": rig.a.token} if user is None else user, namespace),
            "b": (self.server(rig.b), {"token": rig.b.token}, "in-b"),
        }
        config = {"apiVersion": "v1", "kind": "Config", "current-context": current}
        for key in only:
            context = {"cluster": key, "user": key, "namespace": entries[key][2]}
            for kind, entry in (("cluster", entries[key][0]), ("user", entries[key][1]), ("context", context)):
                given = {field: value for field, value in entry.items() if value is not None}
                config.setdefault(f"{kind}s", []).append({"name": key, kind: given})
        return self.file(name, encode(json.dumps(config, indent=1)))

    def file(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(path)

    def use(self, *paths, flags="", **env):
        self.env |= {"KUBECONFIG": os.pathsep.join(paths), **env}
        self.flags = shlex.split(flags)

    def pem(self, name, encoded=False):
        data = (self.rig.folder / name).read_bytes()
        return base64.b64encode(data).decode() if encoded else data.decode()

    def carol(self):
        return {"client-certificate-data": self.pem("carol.crt", True), "client-key-data": self.pem("carol.key", True)}

    def plugin(self, status, env=None, **settings):
        self.file("plugin/status.json", json.dumps(status))
        os.chmod(self.file("plugin/login", f"#!{sys.executable}\n{PLUGIN}"), 0o755)
        variables = [{"name": name, "value": value} for name, value in (env or {}).items()]
        plugin = {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never", "env": variables}
        return {"exec": plugin | {"command": "./plugin/login"} | settings}

    def kubectl(self):
        return Kubectl(**self.env)


ADMIN_A, ADMIN_B = ("a", "admin", "default"), ("b", "admin", "in-b")
ROBOT, CAROL = ("a", "system:serviceaccount:default:robot", "default"), ("a", "carol", "default")
NO_CA = {"certificate-authority": None}

CASES = {
    "one file": (lambda s: s.use(s.write()), ADMIN_A),
    "the first current-context wins": (lambda s: s.use(s.write("1", "b"), s.write("2", "a")), ADMIN_B),
    "an empty current-context is passed over": (lambda s: s.use(s.write("1", ""), s.write("2", "b"), s.write("3", "")), ADMIN_B),
    "the first entry of a name wins whole": (lambda s: s.use(s.write("1", user={"token": s.rig.robot}), s.write("2", namespace="x")), ROBOT),
    "entries from several files": (lambda s: s.use(s.write("1", "b", only="a"), s.write("2", "", only="b")), ADMIN_B),
    "missing, blank and repeated entries": (lambda s: s.use("/no/such", "", s.write(), s.write()), ADMIN_A),
    "an empty file in the list": (lambda s: s.use(s.file("empty", ""), s.write()), ADMIN_A),
    "a broken file in the list": (lambda s: s.use(s.write(), s.file("broken", "a: [")), REFUSED),
    "an empty KUBECONFIG means the home folder": (lambda s: (s.write(".kube/config", "b"), s.use("")), ADMIN_B),
    "--kubeconfig is not merged": (lambda s: s.use(s.write("1"), flags=f"--kubeconfig {s.write('2', 'b')}"), ADMIN_B),
    "a missing --kubeconfig": (lambda s: s.use(s.write(), flags="--kubeconfig /no/such"), REFUSED),
    "a byte-order mark and CRLF": (lambda s: s.use(s.write(encode=lambda t: ("---\n" + t).replace("\n", "\r\n").encode("utf-8-sig"))), ADMIN_A),
    "UTF-16": (lambda s: s.use(s.write(encode=lambda t: t.encode("utf-16"))), ADMIN_A),
    "--context": (lambda s: s.use(s.write(), flags="--context=b"), ADMIN_B),
    "--cache-dir and --kuberc": (lambda s: s.use(s.write(), flags=f"--cache-dir {s.folder} --kuberc {s.file('rc', '')}"), ADMIN_A),
    "a missing --kuberc": (lambda s: s.use(s.write(), flags="--kuberc /no/such"), REFUSED),
    "--as-user-extra with no user": (lambda s: s.use(s.write(), flags="--as-user-extra a=b"), REFUSED),
    "an unknown --context": (lambda s: s.use(s.write(), flags="--context c"), REFUSED),
    "an unknown current-context": (lambda s: s.use(s.write(current="c")), REFUSED),
    "--cluster and --user": (lambda s: s.use(s.write(), flags="--cluster b --user b"), ("b", "admin", "default")),
    "an unknown --user": (lambda s: s.use(s.write(), flags="--user c"), REFUSED),
    "the context's namespace": (lambda s: s.use(s.write(namespace="2024")), ("a", "admin", "2024")),
    "-n": (lambda s: s.use(s.write(namespace="x"), flags="-n=y"), ("a", "admin", "y")),
    "--server, --token and --certificate-authority": (lambda s: s.use(s.write(), flags=f"-s https://127.0.0.1:{s.rig.b.port} --token={s.rig.b.token} --certificate-authority {s.rig.b.certificate}"), ("b", "admin", "default")),
    "a server with no scheme": (lambda s: s.use(s.write(cluster={"server": f"127.0.0.1:{s.rig.a.port}"})), REFUSED),
    "another CA": (lambda s: s.use(s.write(cluster={"certificate-authority": str(s.rig.b.certificate)})), REFUSED),
    "no CA": (lambda s: s.use(s.write(cluster=NO_CA)), REFUSED),
    "no CA, but SSL_CERT_FILE": (lambda s: s.use(s.write(cluster=NO_CA), SSL_CERT_FILE=str(s.rig.a.certificate)), ADMIN_A),
    "--insecure-skip-tls-verify": (lambda s: s.use(s.write(cluster={"certificate-authority": str(s.rig.b.certificate)}), flags="--insecure-skip-tls-verify=true"), ADMIN_A),
    "a CA together with insecure": (lambda s: s.use(s.write(cluster={"insecure-skip-tls-verify": True})), REFUSED),
    "tls-server-name": (lambda s: s.use(s.write(cluster={"tls-server-name": "kubernetes.default"})), ADMIN_A),
    "a wrong tls-server-name": (lambda s: s.use(s.write(cluster={"tls-server-name": "other.test"})), REFUSED),
    "an older CA and a path prefix": (lambda s: s.use(s.write(cluster=behind_front(s))), ADMIN_A),
    "an inline client certificate": (lambda s: s.use(s.write(user=s.carol())), CAROL),
    "paths relative to the user's own file": (lambda s: (s.file("sub/c.crt", s.pem("carol.crt")), s.file("sub/c.key", s.pem("carol.key")), s.use(s.file("1", json.dumps({"clusters": [{"name": "a", "cluster": s.server(s.rig.a)}]})), s.write("sub/2", user={"client-certificate": "c.crt", "client-key": "c.key"}))), CAROL),
    "a certificate with no key": (lambda s: s.use(s.write(user=s.carol() | {"client-key-data": None})), REFUSED),
    "a token file that ends in a newline": (lambda s: (s.file("token", s.rig.robot + "\n"), s.use(s.write(user={"tokenFile": "token"}))), ROBOT),
    "a token file beside a token": (lambda s: s.use(s.write(user={"token": s.rig.a.token, "tokenFile": s.file("token", s.rig.robot)})), ROBOT),
    "a missing token file": (lambda s: s.use(s.write(user={"tokenFile": "/no/such"})), REFUSED),
    "a wrong token": (lambda s: s.use(s.write(user={"token": s.rig.b.token})), REFUSED),
    "--as": (lambda s: s.use(s.write(), flags="--as zoë"), ("a", "zoë", "default")),
    "--as with two groups": (lambda s: s.use(s.write(), flags="--as u --as-group g1 --as-group g2 --as-uid 7"), ("a", "u", "default")),
    "--as-group alone": (lambda s: s.use(s.write(), flags="--as-group g"), REFUSED),
    "impersonation in the file": (lambda s: s.use(s.write(user={"token": s.rig.a.token, "as": "u", "as-groups": ["g"], "as-user-extra": {"example.com/why": ["a", "b"]}})), ("a", "u", "default")),
    "a plugin's token": (lambda s: s.use(s.write(user=s.plugin({"token": s.rig.robot}))), ROBOT),
    "a plugin's certificate": (lambda s: s.use(s.write(user=s.plugin({"clientCertificateData": s.pem("carol.crt"), "clientKeyData": s.pem("carol.key")}))), CAROL),
    "--token instead of a plugin": (lambda s: s.use(s.write(user=s.plugin({}, {"FAIL": "1"})), flags=f"--token {s.rig.robot}"), ROBOT),
    "a plugin that fails": (lambda s: s.use(s.write(user=s.plugin({"token": s.rig.robot}, {"FAIL": "3"}))), REFUSED),
    "a plugin that gives nothing": (lambda s: s.use(s.write(user=s.plugin({}))), REFUSED),
    "a plugin that needs a terminal": (lambda s: s.use(s.write(user=s.plugin({"token": s.rig.robot}, interactiveMode="Always"))), REFUSED),
    "loopback ignores HTTPS_PROXY": (lambda s: s.use(s.write(), HTTPS_PROXY=f"http://127.0.0.1:{free_ports(1)[0]}"), ADMIN_A),
    "HTTPS_PROXY": (lambda s: s.use(s.write(cluster=by_name(s)), HTTPS_PROXY=f"127.0.0.1:{s.rig.tunnel.port}"), ADMIN_A),
    "proxy-url despite NO_PROXY": (lambda s: s.use(s.write(cluster=by_name(s) | {"proxy-url": f"http://u:p%40@127.0.0.1:{s.rig.tunnel.port}"}), NO_PROXY="*"), ADMIN_A),
    "a SOCKS proxy": (lambda s: s.use(s.write(cluster=by_name(s) | {"proxy-url": f"socks5://127.0.0.1:{s.rig.tunnel.port}"})), ADMIN_A),
    "a proxy that is down": (lambda s: s.use(s.write(cluster={"proxy-url": f"http://127.0.0.1:{free_ports(1)[0]}"})), REFUSED),
}  # fmt: skip


def by_name(setup):
    """A name that only the tunnel can resolve."""
    return {"server": f"https://cluster.test:{setup.rig.a.port}", "tls-server-name": "kubernetes"}


def behind_front(setup):
    server = f"https://127.0.0.1:{setup.rig.front.port}{setup.rig.front.prefix}/"
    return {"server": server, "certificate-authority": str(setup.rig.folder / "ca.crt")}


def visit(rig, resource, run):
    """Who listed `resource`, at which server and in which namespace, while `run` ran."""
    logs = {name: plane.folder / "audit.log" for name, plane in (("a", rig.a), ("b", rig.b))}
    starts = {name: log.stat().st_size for name, log in logs.items()}
    done = run()
    for _ in range(100 if done.returncode == 0 or "orbidden" in done.stderr else 1):  # the log trails the answer
        for name, log in logs.items():
            for line in log.read_bytes()[starts[name] :].split(b"\n")[:-1]:
                entry = json.loads(line)
                user = entry.get("impersonatedUser") or entry["user"]
                if entry["objectRef"]["resource"] == resource and user:
                    return done, (name, user["username"], entry["objectRef"].get("namespace")), user
        time.sleep(0.05)
    return done, REFUSED, None


@pytest.mark.parametrize("case", CASES)
def test_same_server_user_and_namespace(rig, tmp_path, case):
    arrange, expected = CASES[case]
    setup = Setup(rig, tmp_path)
    arrange(setup)
    kubectl = setup.kubectl()
    _, theirs, their_user = visit(rig, "podtemplates", lambda: kubectl("get", "podtemplates", *setup.flags))
    done, ours, our_user = visit(
        rig, "subscriptions", lambda: kubectl("op-status", "--engine=olm", "-v=9", *setup.flags)
    )
    assert (ours, theirs) == (expected, expected), done.stderr
    assert our_user == their_user
    # A kubectl that reads kuberc refuses a missing one itself, in words of its own.
    is_explained = "error: " in done.stderr or "error occurred while applying preferences" in done.stderr
    assert expected or (done.returncode == 1 and is_explained and "unexpected" not in done.stderr)
    secrets = (rig.a.token, rig.b.token, rig.robot, setup.pem("carol.key").split("\n")[1], "p%40", "p@")
    assert not any(secret in done.stdout + done.stderr for secret in secrets)


def test_a_proxys_login_is_sent_to_it(rig, tmp_path):
    setup = Setup(rig, tmp_path)
    CASES["proxy-url despite NO_PROXY"][0](setup)
    assert setup.kubectl()("op-status").returncode == 0
    assert base64.b64encode(b"u:p@") in rig.tunnel.asked[-1]


@pytest.mark.parametrize("kubeconfig", [False, True])
def test_inside_a_pod(rig, tmp_path, kubeconfig):
    if not shutil.which("unshare") or subprocess.run(["unshare", "-rm", "true"], capture_output=True).returncode:
        pytest.skip("a private mount namespace is needed to put the service account in its place")
    setup = Setup(rig, tmp_path)
    for name, content in (("token", rig.robot), ("ca.crt", rig.a.certificate.read_text()), ("namespace", "pods-own")):
        setup.file(f"account/{name}", content)
    pod = {"KUBERNETES_SERVICE_HOST": "127.0.0.1", "KUBERNETES_SERVICE_PORT": str(rig.a.port)}
    setup.use(setup.write() if kubeconfig else "", **pod)
    place = "/var/run/secrets/kubernetes.io"
    script = f'mount -t tmpfs none /var/run/ && mkdir -p {place} && cp -r account {place}/serviceaccount && exec "$@"'

    def inside(*words):
        command = ["unshare", "-rm", "sh", "-c", script, "sh", programs()["kubectl"], *words]
        return lambda: subprocess.run(
            command, env=environment(**setup.env), cwd=tmp_path, capture_output=True, text=True
        )

    expected = ("a", "admin" if kubeconfig else ROBOT[1], "pods-own")
    assert visit(rig, "podtemplates", inside("get", "podtemplates"))[1] == expected
    assert visit(rig, "subscriptions", inside("op-status", "--engine=olm"))[1] == expected


def test_an_older_ca_under_python_3_13(rig, tmp_path):
    python = sys.executable if sys.version_info >= (3, 13) else os.environ.get("KUBECTL_OP_TEST_NEWER_PYTHON")
    if not python:
        pytest.skip("KUBECTL_OP_TEST_NEWER_PYTHON names no Python 3.13 or later")
    setup = Setup(rig, tmp_path)
    setup.use(
        setup.write(cluster=behind_front(setup)),
        PYTHONPATH=os.pathsep.join(p for p in sys.path if "lib" not in p or "site-" in p),
    )

    def run(code):
        return subprocess.run([python, "-c", code], env=environment(**setup.env), capture_output=True, text=True)

    strict = f"ssl.create_default_context(cafile={str(rig.folder / 'ca.crt')!r})"
    plain = run(
        f"import ssl, http.client as h; h.HTTPSConnection('127.0.0.1', {rig.front.port}, context={strict}).connect()"
    )
    assert "CERTIFICATE_VERIFY_FAILED" in plain.stderr
    assert run("from kubectl_plugins.commands.status import main; main()").returncode == 0


def test_a_plugin_prompts_on_stderr_runs_once_and_is_told_about_the_cluster(rig, tmp_path):
    setup = Setup(rig, tmp_path)
    soon = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + 200))
    user = setup.plugin(
        {"token": rig.a.token, "expirationTimestamp": soon}, {"PROMPT": "Enter ABCD"}, provideClusterInfo=True
    )
    setup.use(setup.write(user=user))
    assert setup.kubectl()("op-status").stderr.count("Enter ABCD") == 1
    setup.kubectl()("get", "namespaces")
    ours, theirs = (json.loads(line)["spec"] for line in (tmp_path / "plugin/calls").read_text().splitlines()[:2])
    assert ours["cluster"] == {key: value for key, value in theirs["cluster"].items() if value is not None}


def test_a_missing_plugin_shows_its_install_hint(rig, tmp_path):
    setup = Setup(rig, tmp_path)
    setup.use(setup.write(user=setup.plugin({}, command="no-such-login", installHint="Get it from your admin.")))
    done = setup.kubectl()("op-status")
    assert done.returncode == 1 and "no-such-login" in done.stderr and "Get it from your admin." in done.stderr


@pytest.mark.parametrize("how", ["rejected", "expired"])
def test_a_credential_is_renewed_in_the_middle_of_a_wait(rig, tmp_path, how):
    stage = getattr(rig, "stage", None) or Stage(rig.a)
    rig.stage, setup = stage, Setup(rig, tmp_path)
    expiry = {"expirationTimestamp": "2020-01-01T00:00:00.5+01:00"} if how == "expired" else {}
    setup.use(setup.write(cluster=behind_front(setup), user=setup.plugin({"token": rig.a.token} | expiry)))
    replay = stage.prepare("install-succeeds", "widget")
    process = setup.kubectl().start("op-install", "widget", "-n", "demo", "--wait", "--engine=olm")
    try:
        next(line for line in process.stderr if "not resolved yet" in line)
        calls = len((tmp_path / "plugin/calls").read_text().splitlines())
        once = iter([401] if how == "rejected" else [])
        rig.front.fault = lambda request: next(once, None)
        replay.run()
        # On a busy machine, Events can come too late behind a plugin that runs for every request.
        output = process.communicate(timeout=100)[0].removesuffix("\nNot checked: Events in demo (unavailable)\n")
        assert output == "widget 1.0.0 is ready in demo\n"
        assert len((tmp_path / "plugin/calls").read_text().splitlines()) > calls
    finally:
        process.kill()
        stage.clear()


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_no_key_is_ever_left_on_disk(rig, tmp_path, ending):
    setup, scratch = Setup(rig, tmp_path), tmp_path / "tmp"
    scratch.mkdir()
    setup.use(setup.write(user=setup.carol()), TMPDIR=str(scratch))
    process = setup.kubectl().start("op-status", "--wait", "-v")
    next(line for line in process.stderr if line.startswith("GET "))
    process.send_signal(ending)
    process.communicate()
    assert [path for path in Path(tmp_path).rglob("*") if path.is_file()] == [tmp_path / "config"]


@pytest.mark.parametrize(
    ("policy", "allowed"),
    [
        ("credentialPluginPolicy: AllowAll", True),
        ("credentialPluginPolicy: DenyAll", False),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{command: login}]", True),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{name: FOLDER/plugin/login}]", True),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{command: /bin/login}]", False),
        ("credentialPluginPolicy: Allowlist", False),
        ("credentialPluginPolicy: Denyall", False),
    ],
)
@pytest.mark.parametrize("how", ["home", "KUBERC", "flag"])
def test_kuberc_decides_which_plugins_may_run(rig, tmp_path, policy, allowed, how):
    """A kubectl before 1.35 ignores the policy, so it is compared only where it is that new."""
    setup, text = Setup(rig, tmp_path), "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n" + policy
    path = setup.file(".kube/kuberc" if how == "home" else "rc", text.replace("FOLDER", str(tmp_path)))
    setup.use(setup.write(user=setup.plugin({"token": rig.a.token})), **({"KUBERC": path} if how == "KUBERC" else {}))
    kubectl, flags = setup.kubectl(), [f"--kuberc={path}"] * (how == "flag")
    kubectl.environment["PATH"] = f"{tmp_path}/plugin{os.pathsep}{kubectl.environment['PATH']}"
    assert (kubectl("op-status", *flags).returncode == 0, (tmp_path / "plugin/calls").exists()) == (allowed, allowed)
    if is_modern_kubectl():
        assert (kubectl("get", "namespaces", *flags).returncode == 0) == allowed


@cache
def is_modern_kubectl():
    return "--as-user-extra" in Kubectl()("options").stdout


def test_extras_are_impersonated(rig, tmp_path):
    flags = {"as_user": "dave", "as_user_extra": ["scope=a", "scope=b=c"]}
    path, body = "/apis/authentication.k8s.io/v1/selfsubjectreviews", {}
    review = connect(kubeconfig=Setup(rig, tmp_path).write(), **flags).request("POST", path, body=body)
    assert review.at("status.userInfo.extra") == {"scope": ["a", "b=c"]}
