import gzip
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

import opgap
from opgap._writers import WRITERS
from tests.support import HANG_SECONDS, make
from tests.support.make import ort_node, ort_run, ort_text, span, write
from tests.support.paths import OPENVINO, ORT, SYNTHETIC

BAD = {
    "empty": (b"", "is empty"),
    "unknown": (b"some notes\n", "not a profile"),
    "binary": (bytes(range(256)) * 20, "not a profile"),
    "untimed trace": (b'{"traceEvents":[{"ph":"X","name":"a"}]}', "no timed event"),
    "damaged": (b'[\n{"cat" : "Session","pid" :7,"tid', "none of its events can be read"),
    "damaged gzip": (gzip.compress(b"[]")[:10] + b"\xff" * 50, "gzip data is damaged"),
    "missing": (None, "no such file"),
}


def _process(*arguments, cwd=None, **environment):
    command = [sys.executable, "-m", "opgap", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, cwd=cwd, env=os.environ | environment, check=False)


@pytest.mark.parametrize("name", BAD)
def test_bad_input_is_one_line_and_leaves_the_earlier_output(cli, tmp_path, name):
    content, reason = BAD[name]
    if content is not None:
        write(tmp_path / "in.json", content)
    earlier = write(tmp_path / "out.pftrace", "earlier")
    done = cli("convert", "in.json", "-o", "out.pftrace")
    assert done.status == 1
    assert done.out == ""
    assert done.err.count("\n") == 1
    assert earlier.read_bytes() == b"earlier"
    assert done.err.startswith("error: in.json: ")
    assert reason in done.err


def test_an_unreadable_input_is_one_line(cli, monkeypatch):
    def denied(*_):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr("pathlib.Path.open", denied)
    assert (
        cli("convert", ORT).err
        == f"error: {ORT}: cannot be read (Permission denied). Check the path and its permissions.\n"
    )


@pytest.mark.parametrize(
    ("output", "reason"),
    [("nowhere/a.pftrace", "does not exist"), ("folder.csv", "is a folder"), ("in/p.json", "never replaced")],
)
def test_an_output_that_cannot_be_written_is_one_line(cli, tmp_path, output, reason):
    source = write(tmp_path / "in" / "p.json", ORT.read_bytes())
    (tmp_path / "folder.csv").mkdir()
    done = cli("convert", "in", "-o", output)
    assert done.status == 1
    assert done.err.count("\n") == 1
    assert reason in done.err
    assert source.read_bytes() == ORT.read_bytes()


@pytest.mark.parametrize(
    ("failure", "status"), [(OSError(28, "No space left on device"), 1), (KeyboardInterrupt(), 130)]
)
def test_a_write_that_stops_midway_leaves_only_the_earlier_output(cli, tmp_path, monkeypatch, failure, status):
    def stops(_, out):
        out.write(b"half")
        raise failure

    monkeypatch.setitem(WRITERS, ".pftrace", stops)
    earlier = write(tmp_path / "out.pftrace", "earlier")
    assert cli("convert", ORT, "-o", earlier).status == status
    assert list(tmp_path.iterdir()) == [earlier]
    assert earlier.read_bytes() == b"earlier"


@pytest.mark.parametrize(
    "arguments",
    [
        ["--runs", "0"],
        ["--runs", "5-2"],
        ["--latency", "12"],
        ["--between", "2s"],
        ["--from", "x"],
        ["-o", "a.txt"],
        ["--warmup", "-1"],
        ["--nope"],
    ],
    ids=" ".join,
)
def test_a_wrong_flag_is_a_usage_error(cli, arguments):
    assert cli("convert", ORT, *arguments).status == 2


@pytest.mark.parametrize(
    ("source", "name"),
    [
        (ORT, "profile"),
        (OPENVINO / "benchmark_average_counters_report.csv", "openvino"),
        (SYNTHETIC / "two-ranks/rank0_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv", "rank0_ascend_pt"),
        (SYNTHETIC / "batch-4/mindstudio_profiler_output/op_summary_20260101000000.csv", "batch-4"),
        (SYNTHETIC / "two-ranks", "two-ranks"),
    ],
)
def test_the_default_output_is_named_after_the_capture(cli, tmp_path, source, name):
    done = cli("convert", source)
    assert [path.name for path in tmp_path.iterdir()] == [f"{name}.pftrace"]
    assert "Host overhead" in done.out
    assert f"Wrote {name}.pftrace" in done.out


def test_results_go_to_standard_output_and_warnings_to_standard_error(cli):
    table = SYNTHETIC / "two-ranks/rank1_ascend_pt/ASCEND_PROFILER_OUTPUT/kernel_details.csv"
    done = cli("summary", table, "--json")
    assert json.loads(done.out) == opgap.summarize(table)
    assert "warning[gaps_estimated]" in done.err
    assert "Host overhead  ~" in cli("summary", table).out.replace("   ~", "  ~")
    quiet = cli("convert", table, "--quiet")
    assert quiet.status == 0
    assert quiet.out == ""
    assert quiet.err == ""


def test_a_name_cannot_steer_the_terminal_or_a_table(cli, tmp_path):
    name = "=\x1b[2J[red]a|b<i>\x9b\n"
    path = opgap.save(make.trace([span("compute", 0, 10, name, op_type=name)]), tmp_path / "t.opgap.json")
    shown = r"=\x1b[2J[red]a|b<i>\x9b\n"
    assert shown in cli("summary", path).out
    assert shown in cli("diff", path, path).out
    assert f"'{shown}" in cli("summary", path, "--by", "type", "--to", "csv").out
    assert r"\[red\]a\|b&lt;i&gt;" in cli("summary", path, "--to", "markdown").out
    out = cli("summary", path, "--json").out
    assert json.loads(out)["devices"][0]["operators"][0]["op_type"] == name
    assert not set(out) & set("\x1b\x9b")


def test_a_narrow_ascii_terminal_in_a_chinese_folder(tmp_path):
    folder = tmp_path / "性能 分析"
    write(folder / "模型.json", ort_text([ort_node("卷积", 1, 500, "卷积"), ort_run(0, 600)]))
    for command in ("convert", "summary"):
        done = _process(command, "模型.json", cwd=folder, PYTHONIOENCODING="ascii", COLUMNS="40")
        assert done.returncode == 0
        assert done.stderr == b""
        assert b"500.000 us" in done.stdout
        assert b"#" in done.stdout
    assert (folder / "模型.pftrace").exists()
    assert (
        json.loads(_process("summary", folder, "--json", PYTHONIOENCODING="ascii").stdout)["devices"][0]["source"]
        == "模型.json"
    )


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["summary", ORT], 0),
        (["summary", ORT, "--json"], 0),
        (["diff", SYNTHETIC / "expand-int32", SYNTHETIC / "expand-bool", "-q", "--fail-above", "5%"], 3),
    ],
)
def test_a_closed_pipe_ends_quietly_with_the_commands_own_status(arguments, status):
    command = [sys.executable, "-m", "opgap", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert [line for line in process.stderr.read().splitlines() if not line.startswith(b"failed: worse")] == []
        assert process.wait() == status


def test_no_file_is_opened_in_the_default_encoding(tmp_path):
    shutil.copytree(SYNTHETIC / "two-ranks", tmp_path / "in")
    strict = {"PYTHONWARNDEFAULTENCODING": "1", "PYTHONWARNINGS": "always::EncodingWarning"}
    for arguments in (["report", "in", OPENVINO, ORT, "-o", "r.html"], ["batch", "in", "-o", "out"]):
        done = _process(*arguments, "-q", cwd=tmp_path, **strict)
        assert done.returncode == 0
        assert [line for line in done.stderr.splitlines() if b"opgap" in line] == []


def test_help_imports_no_heavy_library():
    from benchmarks.speed import startup

    assert [names for *_, names in startup(1)] == [""]


def test_a_quiet_conversion_imports_neither_rich_nor_another_formats_parser(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "opgap", "convert", ORT, "-o", tmp_path / "out.pftrace", "-q"]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=HANG_SECONDS)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "opgap._readers.onnxruntime.profile" in imported
    assert not imported & {"rich", "opgap._readers.kineto.trace", "opgap._readers.msprof.assembly.reading"}


def test_a_range_that_holds_no_time_is_called_so(cli):
    done = cli("summary", ORT, "--between", "2.220s..2.220s")
    assert done.status == 2
    assert "holds no time" in done.err


def test_a_long_read_shows_a_progress_bar(cli, monkeypatch):
    monkeypatch.setattr("opgap._cli.console._BAR_AFTER_S", -1)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True, raising=False)
    assert "Reading profile.json" in cli("convert", ORT).err


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [
        ("plotly", ["report", ORT, "-o", "r.html"], "report"),
        ("onnxruntime", ["record", "builtin:dense", "--runtime", "onnxruntime"], "onnxruntime"),
        ("distributed", ["batch", ORT, "-o", "out", "--scheduler", "tcp://127.0.0.1:1"], "cluster"),
    ],
)
def test_a_missing_extra_is_one_line_with_its_install_command(cli, monkeypatch, module, arguments, extra):
    monkeypatch.setitem(sys.modules, module, None)
    done = cli(*arguments)
    assert done.status == 1
    assert done.err.count("\n") == 1
    assert f'pip install ".[{extra}]"' in done.err


def test_an_input_that_opgap_wrote_is_not_replaced_either(cli, tmp_path):
    own = opgap.save(opgap.load(ORT), tmp_path / "own.opgap.json")
    before = own.read_bytes()
    done = cli("convert", own, "--runs", "2", "-o", own)
    assert done.status == 1
    assert "is an input" in done.err
    assert own.read_bytes() == before


def test_a_forgotten_output_name_costs_no_profile(cli, tmp_path):
    first, second = (write(tmp_path / f"rank{number}.json", ORT.read_bytes()) for number in range(2))
    done = cli("merge", "-o", first, second)
    assert done.status == 1
    assert "never replaced" in done.err
    assert first.read_bytes() == ORT.read_bytes()
    assert [cli("convert", second, "-o", name).status for name in ("own.json", "own.csv") * 2] == [0] * 4


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--warmup", "8"], "leaves no run"),
        (["--latency", "1ms"], "are ignored"),
        (["--from", "kineto"], "Check --from"),
        (["--between", "0ms..1ms"], "No device has a window"),
    ],
)
def test_a_flag_that_does_nothing_useful_says_so(cli, flags, said):
    assert said in cli("summary", ORT, *flags).err


def test_a_table_too_wide_for_the_terminal_becomes_paragraphs(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    out = cli("diff", SYNTHETIC / "expand-bool", SYNTHETIC / "expand-int32").out
    assert re.search(
        r"\n  Latency\n    before [\d.]+ ms, after [\d.]+ ms, change -[\d.]+%, interval -, verdict cannot tell", out
    )


def test_ctrl_c_is_not_lost_in_a_package_that_swallows_it(tmp_path):
    """In a process of its own, where no other test's library can have a say in a signal."""
    write(
        tmp_path / "careless.py", "import signal\ntry: signal.raise_signal(signal.SIGINT)\nexcept BaseException: pass"
    )
    script = (
        "import signal; from opgap._system.resources import optional\n"
        # A shell starts its background jobs with Ctrl-C ignored.
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "try: optional('careless', 'all')\n"
        "except KeyboardInterrupt: print('interrupted')"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).strip() == b"interrupted"


def test_a_label_that_the_locale_could_not_decode_is_kept(cli):
    label = "乙".encode().decode("ascii", "surrogateescape")
    found = json.loads(cli("summary", f"{label}={ORT}", "--note", label, "--json").out)["sources"][0]
    assert found["label"] == "乙"
    assert found["notes"] == ["乙"]


def test_a_terminal_gets_the_blank_lines_that_a_pipe_does(cli, monkeypatch):
    piped = cli("summary", ORT).out
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    assert cli("summary", ORT).out.count("\n\n") == piped.count("\n\n") > 2
