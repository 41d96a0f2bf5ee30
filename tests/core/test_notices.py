"""Where warnings and notes go, whatever a study's code does to logging."""

import logging
from pathlib import Path

import situated
from situated.cli.output import command
from situated.core.notices import Notice, logging_kept, send_note, send_warning, warn

LOGGER = logging.getLogger("situated")


def silence_logging():
    LOGGER.disabled = True
    LOGGER.propagate = False
    LOGGER.setLevel(logging.CRITICAL)
    LOGGER.addFilter(lambda record: False)
    logging.disable(logging.CRITICAL)


def test_the_callers_set_up_gets_a_warning_at_once_though_the_code_has_silenced_logging(caplog):
    with logging_kept():
        silence_logging()
        send_warning("50% sure")
        assert caplog.record_tuples == [("situated", logging.WARNING, "50% sure")]


def test_the_callers_level_decides_whether_a_note_is_logged(caplog):
    with logging_kept():
        LOGGER.setLevel(logging.DEBUG)
        send_note("unwanted")
    with caplog.at_level("INFO", "situated"), logging_kept():
        silence_logging()
        send_note("wanted")
    assert caplog.messages == ["wanted"]


def test_the_code_keeps_its_own_set_up_until_the_outermost_block_ends():
    with logging_kept():
        with logging_kept():
            silence_logging()
        send_warning("anything")
        assert LOGGER.disabled
    assert LOGGER.isEnabledFor(logging.WARNING)
    assert LOGGER.filters == []


def test_a_runs_warnings_are_logged_though_its_controller_silences_logging(caplog):
    def act(reading):
        silence_logging()
        return -reading / 2

    study = situated.Study(
        world={"kind": "tracker"}, controller=act, success="final", seeds=2, arms={"idle": {"actuator.limit.max": 99}}
    )
    result = situated.run(study, workers=0)
    assert any("had no effect" in warning for warning in result.warnings)
    assert caplog.messages == result.warnings


def test_the_command_line_prints_urgent_warnings_at_once_and_each_other_once_at_the_end(capfd, caplog):
    with logging_kept(), command():
        silence_logging()
        send_note("a remark")
        warn(["late", "late"])
        send_warning("urgent", at_once=True)
        assert capfd.readouterr().err == "warning: urgent\n"
    assert capfd.readouterr().err == "note: a remark\nwarning: late\n"
    assert caplog.messages == []


def test_no_method_of_the_logger_is_replaced():
    with logging_kept(), command():
        assert not any(map(callable, vars(LOGGER).values()))


def test_only_the_first_reasons_for_errors_are_sent(caplog):
    warn([Notice.of("error", "first"), Notice.of("error", "second"), "other"], most=1)
    assert caplog.messages[:2] == ["first", "other"]
    assert caplog.messages[2].startswith("There are more reasons")


def test_no_other_module_uses_the_logger_since_a_studys_code_could_silence_it():
    modules = Path(situated.__file__).parent.rglob("*.py")
    assert [module.name for module in modules if "getLogger(" in module.read_text()] == ["notices.py"]
