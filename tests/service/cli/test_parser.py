import subprocess
import sys

import pytest

from eigenstream_service.cli import main
from eigenstream_service.cli.catalogue import COMMANDS
from eigenstream_service.cli.parser import parse

RUN = ["run", "--topic", "t"]


def test_a_flag_beats_a_variable_which_beats_the_default():
    environment = {"EIGENSTREAM_TOPIC": "t", "EIGENSTREAM_N_SELECTED": "5", "EIGENSTREAM_CLASSIC": "true"}
    _, settings = parse(["run", "--n-selected", "7"], environment)
    assert (settings.topic, settings.n_selected, settings.classic, settings.publish_interval) == ("t", 7, True, 1)
    assert (settings.group_id, settings.state_topic) == ("eigenstream.t", "t.state")


@pytest.mark.parametrize(
    ("flags", "field", "expected"),
    [
        (["--half-life", "1.5h"], "half_life", 5400),
        (["--half-life", "90"], "half_life", 90),
        (["--half-life", "1h30m"], "half_life", 5400),
        (["--publish-interval", "250ms"], "publish_interval", 0.25),
        (["--checkpoint-bandwidth", "2 MB/s"], "checkpoint_bandwidth", 2e6),
        (["--features", "a, b"], "features", ("a", "b")),
        (["--exclude", "a*", "--exclude", "b,c"], "exclude", ("a*", "b", "c")),
        (["--missing-value", "-999"], "missing_value", -999),
        (["--http-address", "[::1]:80"], "http_address", ("::1", 80)),
    ],
)
def test_values_are_read_as_people_type_them(flags, field, expected):
    assert getattr(parse([*RUN, *flags], {})[1], field) == expected


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run"], "--topic is required"),
        (["run", "--topic", "a b"], "--topic: a topic name is"),
        ([*RUN, "--half-life", "soon"], "--half-life: expected a number and a unit"),
        ([*RUN, "--sketch-size", "0"], "--sketch-size: input should be greater"),
        ([*RUN, "--classic", "--scaling", "standard"], "cannot be combined with --scaling"),
        ([*RUN, "--format", "f32"], "needs the row width"),
        ([*RUN, "--features", "a,a"], "more than once"),
        ([*RUN, "--n-features", "40000"], "32768"),
        (["run", "--topic", "t.pca", "--output-prefix", "t"], "an output topic"),
        (["reset", "--topic", "t", "--to", "yesterday"], "--to: expected earliest, latest or a time"),
        ([*RUN, "--password=hunter2"], "unknown argument --password "),
        ([*RUN, "--\x1b[2J"], "--\\x1b[2J"),
    ],
)
def test_a_wrong_setting_is_one_line_that_names_it(arguments, cause, capsys):
    assert main(arguments) == 2
    [line] = capsys.readouterr().err.splitlines()
    assert cause in line
    assert "hunter2" not in line


def test_a_wrong_variable_is_named_as_a_variable(monkeypatch, capsys):
    monkeypatch.setenv("EIGENSTREAM_FORMAT", "xml")
    assert main(RUN) == 2
    assert "EIGENSTREAM_FORMAT" in capsys.readouterr().err


def test_secrets_do_not_show_in_the_settings():
    flags = ["-X", "sasl.password=hunter2", "--schema-registry-url", "https://u:hunter2@localhost"]
    assert "hunter2" not in repr(parse([*RUN, *flags], {})[1])


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert COMMANDS[command].summary[:30] in capsys.readouterr().out


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("cli", {"numpy", "kafka", "rich"}), ("runtime", {"sklearn", "pyarrow", "confluent_kafka"})],
)
def test_start_up_imports_only_what_it_needs(module, heavy):
    code = f"import sys, eigenstream_service.{module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not heavy & set(loaded.stdout.split())
