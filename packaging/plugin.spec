# PyInstaller's recipe for the plugin that KUBECTL_OP_PLUGIN names. freeze.py runs it.
import json
import os
import re
import sys
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files

plugin, root = os.environ["KUBECTL_OP_PLUGIN"], Path(SPECPATH).parent

# Of the Kubernetes client we run only the HTTP layer: see kubectl_plugins/cluster/lean.py.
client = "aio config dynamic watch stream leaderelection informer".split()
client += [f"client.{name}" for name in "api models api_client api_response".split()]
client += [f"utils.{name}" for name in "create_from_yaml duration metrics".split()]
libraries = "aiohttp pydantic requests websocket OpenSSL setuptools pkg_resources trio".split()
libraries += "rich pygments brotli brotlicffi zstandard wcwidth uvloop _pytest pytest outcome".split()
libraries += [] if plugin == "dev" else ["cryptography"]
previews = plugin in ("install", "uninstall", "dev")  # each can write a HelmRelease
libraries += [] if previews else ["jsonschema"]
# CEL is for users' health rules and for the rules of a new CRD.
libraries += [] if previews or plugin == "status" else ["celpy", "re2", "dateutil"]
libraries += "time_machine twisted django".split()
# Every native module is unpacked at every start, so each that we don't use costs time.
standard = "bz2 sqlite3 readline curses tkinter unittest pydoc pdb doctest xmlrpc pyexpat _uuid".split()
standard += ["_elementtree", "xml.dom", "xml.sax", "xml.parsers"]  # JUnit is only written, which takes no parser
standard += [f"_codecs_{name}" for name in "cn hk iso2022 jp kr tw".split()] if sys.platform != "win32" else ["fcntl"]
standard += ["_pydecimal", *(["asyncio", "statistics"] if plugin != "dev" else [])]

engines = sorted(root.glob("kubectl_plugins/engines/*/engine.py"))
own_roles = {"install": ["install", "apply"], "uninstall": ["uninstall", "export", "apply"], "status": ["export"]}
roles = [] if plugin == "dev" else ["engine", *own_roles.get(plugin, []), *({plugin} & {"catalog"})]
modules = [path for engine in engines for path in sorted(engine.parent.iterdir()) if path.stem in roles]

analysis = Analysis(
    [str(root / "bin" / f"kubectl-op_{plugin}")],
    pathex=[str(root)],
    datas=[] if "celpy" in libraries else collect_data_files("celpy", includes=["*.lark"]),
    hiddenimports=[
        *(f"kubectl_plugins.engines.{path.parent.name}.{path.stem}" for path in modules),
        *(["_cffi_backend"] if plugin == "dev" else []),
        "numbers",  # _decimal imports it from C
    ],
    excludes=[*(f"kubernetes.{name}" for name in client), *libraries, *standard],
)
# Every Linux has these, and the build machine's own would need its glibc.
analysis.binaries = [entry for entry in analysis.binaries if not entry[0].startswith(("libgcc_s.", "libstdc++."))]
# Each file is unpacked at every start, and nothing reads libraries' metadata, sample grammars or other languages.
unread = re.compile(r"\.dist-info/|py\.typed$|^lark/grammars/|^pendulum/locales/(?!en/)")
analysis.datas = [entry for entry in analysis.datas if not unread.search(Path(entry[0]).as_posix())]
other_languages = re.compile(r"pendulum\.locales\.(?!en\b|locale$)")
analysis.pure[:] = [entry for entry in analysis.pure if not other_languages.match(entry[0])]
contents = {"modules": [entry[0] for entry in analysis.pure], "binaries": [entry[:2] for entry in analysis.binaries]}
Path(workpath, "contents.json").write_text(json.dumps(contents))

# These hooks serve what we never do, such as multiprocessing, and their imports would slow every start.
scripts = [entry for entry in analysis.scripts if not entry[0].startswith("pyi_rth_")]

# Inflating native code at every start is slow, and the archive that users download is compressed anyway.
# The largest two would pass 25 MB that way, and are started the most rarely.
is_large = plugin in ("dev", "install")
compressed = {"BINARY": plugin == "dev", "PYZ": False, "EXECUTABLE": False, "EXTENSION": is_large, "DATA": True}
EXE(
    PYZ(analysis.pure),
    scripts,
    analysis.binaries,
    analysis.datas,
    name=f"kubectl-op_{plugin}",
    strip=sys.platform == "linux",
    upx=False,
    cdict=compressed,
)
