"""The reload loop and the process tree, with small shell programs as operators."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.dev import is_alive, lines_of, save, write_program, write_tree

ECHO = ("--", "sh", "-c", 'cat code >> "$JOURNAL"; exec sleep 600')
# A child, a child in a session of its own, a daemon whose parent is gone, and one with no environment.
FAMILY = """
import os, signal, sys, time
journal = os.environ["JOURNAL"]
def alive(pid):
    return os.popen(f"ps -o stat= -p {pid}").read().strip()[:1] not in ("", "Z")
if os.path.exists(journal) and any(map(alive, open(journal).read().split())):
    open(journal + ".overlap", "w").close()
if "stubborn" in sys.argv:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
def enrol():
    with open(journal, "a") as file:
        print(os.getpid(), file=file)
for kind in ("child", "session", "daemon", "bare"):
    if not os.fork():
        if kind != "child":
            os.setsid()
        if kind == "daemon" and os.fork():
            os._exit(0)
        enrol()
        os.execve("/bin/sleep", ["sleep", "600"], {} if kind == "bare" else os.environ)
enrol()
time.sleep(600)
"""


@pytest.fixture(autouse=True)
def _code(project):
    save(project / "code", "one\n")


def started(dev, journal, *lines):
    dev.until(lambda: lines_of(journal) == list(lines))


def family(op_dev, journal, *flags, stubborn=False):
    dev = op_dev(*flags, "--", sys.executable, "-c", FAMILY, *["stubborn"] * stubborn)
    dev.until(lambda: len(lines_of(journal)) == 5)
    return dev


@pytest.mark.parametrize("flags", [[], ["--poll"]])
def test_a_save_reloads_and_is_named(op_dev, project, journal, flags):
    dev = op_dev(*flags, *ECHO)
    started(dev, journal, "one")
    save(project / "code", "two\n")
    dev.expect("code changed: reloading")
    dev.expect("reloaded in ")
    started(dev, journal, "one", "two")


def test_a_burst_gives_one_reload(op_dev, project, journal):
    dev = op_dev("--debounce", "1500ms", *ECHO)
    started(dev, journal, "one")
    for number in range(20):
        save(project / "code", f"{number}\n")
        save(project / "other", f"{number}\n")
    dev.expect("code and 1 more changed")
    started(dev, journal, "one", "19")


def test_what_is_ignored_or_unchanged_gives_none(op_dev, project, journal):
    folders = {f"{name}/seed": "" for name in (".git", "build", "generated", "sub/local", "notes")}
    write_tree(project, {".gitignore": "generated/\n*.out\n", "sub/.gitignore": "local\n", **folders})
    dev = op_dev("--ignore", "notes", *ECHO)
    started(dev, journal, "one")
    write_tree(project, dict.fromkeys([*folders, "a.out", ".code.swp", "__pycache__/x.pyc"], "new"))
    save(project / "code", "one\n")
    save(project / "sentinel", "")
    assert dev.expect(": reloading").endswith("► sentinel changed: reloading")


def test_watch_path_adds_outside_and_ignored_places(op_dev, project, journal, tmp_path):
    write_tree(tmp_path, {"library/a": "", "single": "", "project/build/b": ""})
    dev = op_dev("--watch-path", "../library", "--watch-path", "../single", "--watch-path", "build", *ECHO)
    dev.expect("started")
    for name in ("library/a", "single", "project/build/b", "single"):
        save(tmp_path / name, dev.output)
        dev.expect(f"{name.removeprefix('project/')} changed")
        dev.expect("reloaded")


def test_new_and_recreated_folders_are_watched(op_dev, project):
    dev = op_dev(*ECHO)
    dev.expect("started")
    for content in ("a", "b", "c", "d"):
        if content == "c":
            shutil.rmtree(project / "new")
        save(project / "new/deep/file", content)
        dev.expect("new/deep/file changed")
        dev.expect("reloaded")


def test_a_crash_is_shown_and_the_next_save_starts_it_again(op_dev, project, journal):
    dev = op_dev("--", "sh", "-c", 'test "$(cat code)" = two || exit 7; cat code >> "$JOURNAL"; exec sleep 600')
    dev.expect("error: the operator exited with status 7")
    save(project / "code", "two\n")
    started(dev, journal, "two")


def test_r_reloads_by_hand(op_dev, journal):
    dev = op_dev(*ECHO)
    started(dev, journal, "one")
    dev.type("r\n")
    started(dev, journal, "one", "one")


@pytest.mark.parametrize(("script", "status"), [("exit 0", 0), ("exit 42", 42), ("kill -9 $$", 137)])
def test_no_reload_exits_with_the_operators_status(op_dev, script, status):
    assert op_dev("--no-reload", "--", "sh", "-c", script).wait() == status


def test_no_reload_fails_when_the_build_does(op_dev, journal):
    assert op_dev("--no-reload", "--build", "exit 3", *ECHO).wait() == 1
    assert not journal.exists()


def test_a_failed_build_leaves_the_old_process(op_dev, project, journal):
    dev = op_dev("--build", 'test "$(cat code)" != broken', "--", "sh", "-c", 'echo $$ >> "$JOURNAL"; exec sleep 600')
    (pid,) = dev.until(lambda: lines_of(journal))
    save(project / "code", "broken\n")
    dev.expect("The old process keeps running.")
    assert is_alive(pid)
    save(project / "code", "repaired\n")
    dev.expect("reloaded")
    assert not is_alive(pid)


def test_report_a_grandchild_outlives_a_reload(op_dev, project, journal):
    """https://github.com/PrefectHQ/fastmcp/pull/3070"""
    dev = family(op_dev, journal, "--grace", "300ms", stubborn=True)
    save(project / "code", "two\n")
    dev.expect("was killed")
    dev.until(lambda: len(lines_of(journal)) == 10)
    assert [is_alive(pid) for pid in lines_of(journal)] == [False] * 5 + [True] * 5
    assert not Path(f"{journal}.overlap").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_report_a_signal_orphans_the_operator(op_dev, journal, number):
    """https://github.com/mastra-ai/mastra/issues/15021"""
    dev = family(op_dev, journal)
    assert dev.stop(number) == 130
    assert not any(map(is_alive, lines_of(journal)))
    assert "killed" not in dev.output


def test_a_second_interrupt_cuts_the_grace_period_short(op_dev, journal):
    dev = family(op_dev, journal, "--grace", "1h", stubborn=True)
    dev.until(lambda: dev.process.send_signal(signal.SIGINT) or dev.process.poll() is not None)
    assert not any(map(is_alive, lines_of(journal)))


def test_a_signal_stops_a_build(op_dev, journal):
    dev = op_dev("--build", 'sleep 600 & echo $! > "$JOURNAL"; wait', *ECHO)
    (pid,) = dev.until(lambda: lines_of(journal))
    assert dev.stop() == 130
    assert not is_alive(pid)


def test_a_closed_pipe_ends_the_run(op_dev, project, journal):
    dev = op_dev("--", "sh", "-c", 'echo $$ > "$JOURNAL"; exec sleep 600', stderr=subprocess.PIPE)
    (pid,) = dev.until(lambda: lines_of(journal))
    dev.process.stderr.close()
    save(project / "code", "two\n")
    assert dev.wait() != 0
    assert not is_alive(pid)


def test_the_next_start_clears_up_after_a_kill(op_dev, journal):
    script = 'echo $$ $KUBECONFIG > "$JOURNAL"; exec sleep 600'
    first = op_dev("--", "sh", "-c", script)
    pid, kubeconfig = first.until(lambda: lines_of(journal))[0].split()
    second = op_dev("--no-reload", "--", "true")
    assert second.wait() == 1
    assert f"already runs this project there, as process {first.process.pid}" in second.output
    first.stop(signal.SIGKILL)
    assert is_alive(pid)
    assert op_dev("--no-reload", "--", "true").wait() == 0
    assert not is_alive(pid)
    assert not os.path.exists(kubeconfig)


def test_report_saves_during_a_build(op_dev, project, journal, tmp_path):
    """https://github.com/air-verse/air/issues/94"""
    build = "cp code ../built; echo building; until test -e ../go-on; do sleep 0.05; done"
    dev = op_dev("--build", build, "--", "sh", "-c", 'cat ../built >> "$JOURNAL"; exec sleep 600')
    dev.expect("building")
    for content in ("two\n", "three\n", "four\n"):
        save(project / "code", content)
    (tmp_path / "go-on").touch()
    dev.expect("reloaded")
    dev.until(lambda: lines_of(journal)[-1:] == ["four"])
    save(project / "sentinel", "")
    assert "reloading" not in dev.expect("sentinel changed")
    assert dev.output.count("code changed") == 1


def test_report_only_the_first_vim_save_is_seen(op_dev, project, journal):
    """https://github.com/watchexec/watchexec/issues/179"""
    dev = op_dev("--debounce", "500ms", *ECHO)
    dev.expect("started")
    for content in ("two", "three", "four"):
        write_tree(project, {"4913": "", ".code.swp": content, "code___jb_tmp___": content})
        (project / "code").rename(project / "code~")
        (project / "code").write_text(f"{content}\n")
        dev.expect("► code changed")
        dev.until(lambda content=content: lines_of(journal)[-1:] == [content])


def test_report_the_build_rewrites_watched_files(op_dev, project):
    """https://github.com/tilt-dev/tilt-extensions/issues/116"""
    write_tree(project, {"same": "same\n"})
    write_program(project / "make", "echo same > same; echo $$ > stamp")
    dev = op_dev("--build", "./make", *ECHO)
    assert "same" not in dev.expect("stamp changes during every build")
    dev.expect("reloaded")
    save(project / "sentinel", "")
    assert dev.expect(": reloading").endswith("► sentinel changed: reloading")


@pytest.mark.skipif(sys.platform != "linux", reason="inotify is Linux's")
def test_report_watches_on_ignored_trees(op_dev, project):
    """https://github.com/adamchainz/django-watchfiles/issues/135"""
    write_tree(project, {f"{top}/{number}/file": "" for top in ("node_modules", "build") for number in range(50)})
    write_tree(project, {"src/file": ""})
    dev = op_dev(*ECHO)
    dev.expect("started")

    def watched():
        text = subprocess.run(
            f"cat /proc/{dev.process.pid}/fdinfo/*", shell=True, capture_output=True, text=True
        ).stdout
        return {int(word[4:], 16) for line in text.split("\n") if "inotify" in line for word in line.split()[2:3]}

    wanted = {project.stat().st_ino, (project / "src").stat().st_ino}
    dev.until(lambda: watched() == wanted)
