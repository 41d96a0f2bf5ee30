"""`init`: a starter study, or one made from a robot's model and its exported policy."""

import os
from contextlib import ExitStack
from pathlib import Path

from situated.core.errors import InputError, format_list, needs_extra
from situated.core.notices import send_note
from situated.core.paths import format_path, resolve_user_path
from situated.core.writing import check_ordinary_file, drafting, write_error
from situated.evidence.folders import check_outside
from situated.evidence.outputs import move_to_backup

_STARTER = Path(__file__).parents[2] / "study" / "starter"


def init(
    folder: str | Path = ".",
    *,
    overwrite: bool = False,
    plant: bool = False,
    model: str | Path | None = None,
    policy: str | Path | None = None,
    config: str | Path | None = None,
) -> list[Path]:
    """Write a study that is ready to run, with any file that it needs.

    By default it is a study of a Gymnasium environment under a small Python controller. With `model` and `policy`
    it is a study of that walking robot, wired as the policy's export says.

    Args:
        folder: Where to write. It is made if need be.
        overwrite: Whether to replace files that are there. A file that differs is first renamed to end in `.bak`.
        plant: Whether to write a study of a transfer function under a PID controller instead.
        model: A robot's MJCF file.
        policy: That robot's policy, as ONNX or TorchScript.
        config: The YAML that was exported with the policy, if there is one.

    Returns:
        The paths of the study's files, with `study.toml` first.

    Raises:
        InputError: If a file is in the way, or the export cannot be run. Also if the policy has no wiring: the study
            is then written with a guess, which must be corrected before it will run.

    Example:
        >>> [path.name for path in situated.init("first")]
        ['study.toml', 'controller.py']
    """
    if (model is None) != (policy is None) or (config and not model) or (plant and model):
        raise InputError("for a robot, give both --model and --policy, with any --config, and leave --plant out.")
    if model and policy:
        return [_init_robot(folder, model, policy, config, overwrite=overwrite)]

    study_path = resolve_user_path(folder) / "study.toml"
    if plant:
        texts = {study_path: _read_starter("plant.toml")}
    else:
        texts = {
            study_path: _read_starter("study.toml"),
            study_path.with_name("controller.py"): _read_starter("controller.py"),
        }
    _check_targets(list(texts), overwrite=overwrite)
    _write_files(folder, texts)
    return list(texts)


def _read_starter(name: str) -> str:
    return (_STARTER / name).read_text("utf-8")


def _init_robot(
    folder: str | Path, model: str | Path, policy: str | Path, config: str | Path | None, *, overwrite: bool
) -> Path:
    """Write a robot's study, and give its path. One whose wiring is a guess is written, and then raises an error."""
    study_path = resolve_user_path(folder) / "study.toml"
    _check_targets([study_path], overwrite=overwrite)
    with needs_extra("mujoco", "mujoco", "yaml"):
        from situated.commands.init.robot import draft_robot_study
    config_path = resolve_user_path(config) if config else None
    study = draft_robot_study(study_path.parent, resolve_user_path(model), resolve_user_path(policy), config_path)
    _write_files(folder, {study_path: study.text})
    if study.is_guess:
        raise InputError(
            f"the policy has no wiring in it, and a size that fits is no proof. {format_path(study_path)} has a guess, "
            "and cannot run yet. Correct it from your training code, or name the export's YAML with --config."
        )
    return study_path


def _check_targets(targets: list[Path], *, overwrite: bool) -> None:
    """Refuse to write into evidence, over anything but an ordinary file, or over a file without `overwrite`."""
    for target in targets:
        check_outside(target)
        check_ordinary_file(target)
    taken = [target for target in targets if target.exists()]
    if taken and not overwrite:
        raise InputError(
            f"there is already {format_list(map(format_path, taken))}. Name another folder, or replace with "
            "--overwrite."
        )


def _write_files(folder: str | Path, texts: dict[Path, str]) -> None:
    """Write each text that its file does not hold yet. An earlier file is kept, since it may hold the user's work."""
    try:
        for target in texts:
            target.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise write_error(f"to {folder}", error, "Name another folder") from None
    changed = {target: text for target, text in texts.items() if not _holds(target, text)}
    with ExitStack() as drafts:  # No file takes its place until all are whole.
        for target, text in changed.items():
            draft = drafts.enter_context(drafting(target))
            draft.write_text(text, "utf-8")
        for target in filter(os.path.lexists, changed):
            backup = move_to_backup(target)
            send_note(f"The earlier {format_path(target)} is kept as {format_path(backup)}.")


def _holds(file: Path, text: str) -> bool:
    return file.exists() and file.read_text("utf-8", "replace") == text
