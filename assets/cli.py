"""The `scanpath3d` command. Each subcommand imports what it needs, so that the light ones answer at once."""

import argparse
import atexit
import gc
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from scanpath3d.pipeline.engine.log import logging_to_terminal
from scanpath3d.pipeline.errors import EXPECTED_ERRORS, UserError, message_of

if TYPE_CHECKING:
    from scanpath3d.pipeline.settings import Settings

Arguments = argparse.Namespace

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # importing Dagster makes a great many, and hardly any garbage


def _settings(arguments: Arguments) -> "Settings":
    from scanpath3d.pipeline.settings import load_settings

    return load_settings(arguments.settings)


def _run(arguments: Arguments) -> None:
    """Run the stages, skipping what is already done."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)  # it costs little memory, since workers hold all the arrays
    try:
        from scanpath3d.assets.run import run

        run(arguments.settings, arguments.select, redo=arguments.redo)
    finally:
        gc.set_threshold(*usual)


def _status(arguments: Arguments) -> None:
    """Show what is done, stale, failed or left out, and the bytes still needed."""
    from scanpath3d.assets.status import status

    text, damaged = status(_settings(arguments), arguments.verify, arguments.all)
    print(text)
    if damaged and arguments.verify:
        raise UserError("the store has damaged files. The next run rebuilds them.")


def _inspect(arguments: Arguments) -> None:
    """Show the quality of each recording, and plot it. It needs no run before it."""
    from scanpath3d.evaluation.inspection.show import inspect

    text, any_read = inspect(_settings(arguments))
    print(text)
    if not any_read:
        raise UserError("no recording could be read.")


def _thresholds(arguments: Arguments) -> None:
    """Show the window counts that each fixation threshold gives. It needs no video."""
    from scanpath3d.assets.status import thresholds

    print(thresholds(_settings(arguments), arguments.at))


def _compare(arguments: Arguments) -> None:
    """Set the store's kept reports side by side, with the settings that differ."""
    from scanpath3d.evaluation.report.compare import compare

    print(compare(_settings(arguments)))


def _check_outputs(arguments: Arguments) -> None:
    recording = arguments.recording.resolve()
    outputs = [(arguments.out, [".parquet", ".csv"]), (arguments.video, [".mp4"]), (arguments.rerun, [".rrd"])]
    for file, endings in outputs:
        if file and file.suffix.lower() not in endings:
            raise UserError(f"{file}: the name must end in {' or '.join(endings)}.")
        if file and file.exists() and file.resolve().is_relative_to(recording):
            raise UserError(f"{file} is part of the recording, and would be overwritten. Choose another name.")


def _predict(arguments: Arguments) -> None:
    """Forecast along one recording, in world coordinates."""
    _check_outputs(arguments)

    from scanpath3d.model.inference.predict import predict, write_forecasts

    prediction = predict(arguments.model, arguments.recording, arguments.settings, arguments.network, arguments.ahead)
    write_forecasts(prediction.forecasts, arguments.out)
    valid = prediction.gaze_points["valid"]
    in_fixations = "" if prediction.fixations is None else f", in {len(prediction.fixations):,} fixations"
    print(f"{valid.sum():,} of {len(valid):,} samples have valid gaze{in_fixations}.")
    for key, note in prediction.recording.setup.notes.items():
        print(f"{key}: {note}")
    print(f"Wrote {prediction.forecasts['time_ns'].nunique():,} forecasts to {arguments.out}")
    if arguments.video or arguments.rerun:
        from scanpath3d.model.inference.show import write_rerun, write_video

        for write, file in ((write_video, arguments.video), (write_rerun, arguments.rerun)):
            if file:
                write(prediction, file)
                print(f"Wrote {file}")


def _export(arguments: Arguments) -> None:
    """Write a model as ONNX."""
    from scanpath3d.model.inference.export import export

    print(f"Wrote {export(arguments.model, arguments.out, arguments.network)}")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scanpath3d", description="Forecast where a person will look next, in 3D.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    on_settings = argparse.ArgumentParser(add_help=False)
    on_settings.add_argument(
        "settings",
        nargs="?",
        default=os.environ.get("SCANPATH3D_SETTINGS"),
        metavar="SETTINGS",
        help="a TOML file; without one, the demo",
    )
    on_model = argparse.ArgumentParser(add_help=False)
    on_model.add_argument("model", metavar="MODEL", help="a model's folder, or `pretrained` for the model that ships")
    on_model.add_argument("--network", type=Path, metavar="FILE.py", help="your own network's file, if it has one")

    def command(name: str, do: Callable[[Arguments], None], shared: argparse.ArgumentParser) -> argparse.ArgumentParser:
        added = commands.add_parser(name, parents=[shared], help=do.__doc__, description=do.__doc__)
        added.set_defaults(do=do)
        return added

    run = command("run", _run, on_settings)
    run.add_argument("--select", default="*eval_report", help="assets, as Dagster selects them (default: %(default)s)")
    run.add_argument("--redo", action="append", default=[], metavar="NAME", help="do a sequence or model again")

    status = command("status", _status, on_settings)
    status.add_argument("--verify", action="store_true", help="read every output; exit with 1 if one is damaged")
    status.add_argument("--all", action="store_true", help="list each sequence and model")

    command("inspect", _inspect, on_settings)
    thresholds = command("thresholds", _thresholds, on_settings)
    thresholds.add_argument(
        "--at", type=float, nargs="+", default=[0.02, 0.03, 0.05, 0.07, 0.1, 0.15], metavar="METRES"
    )
    command("compare", _compare, on_settings)

    predict = command("predict", _predict, on_model)
    predict.add_argument("recording", type=Path, metavar="RECORDING", help="a table, a VRS, or one recording's folder")
    predict.add_argument("--out", type=Path, required=True, metavar="FILE", help="the forecasts: .parquet or .csv")
    predict.add_argument("--settings", type=Path, help="a TOML file that says how to read the recording")
    predict.add_argument("--ahead", type=float, nargs="+", metavar="SECONDS", help="for a model that forecasts by time")
    predict.add_argument("--video", type=Path, metavar="FILE.mp4", help="also draw the forecasts on the video")
    predict.add_argument("--rerun", type=Path, metavar="FILE.rrd", help="also write the 3D scene for Rerun")

    export = command("export", _export, on_model)
    export.add_argument("--out", type=Path, metavar="FILE", help="default: the model's name with .onnx, in this folder")
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = _parser().parse_args(argv)
    atexit.register(gc.freeze)  # or Python would end by searching every library's objects for garbage
    try:
        with logging_to_terminal():
            arguments.do(arguments)
            sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it ends
        return 141
    except EXPECTED_ERRORS as error:
        print(f"Error: {message_of(error)}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. Finished work is kept.", file=sys.stderr)
        return 130
    return 0
