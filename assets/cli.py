"""The `scanpath3d` command. Each subcommand imports what it needs, so that the light ones answer at once."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from scanpath3d.pipeline.errors import OUT_OF_MEMORY, UserError


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scanpath3d", description="Forecast where a person will look next, in 3D.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, takes_settings: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        if takes_settings:
            default = os.environ.get("SCANPATH3D_SETTINGS")
            sub.add_argument(
                "settings", nargs="?", default=default, metavar="SETTINGS", help="a TOML file; without one, the demo"
            )
        else:
            sub.add_argument(
                "model", type=Path, metavar="MODEL", help="a model folder, or `pretrained`: the model that ships"
            )
            sub.add_argument("--network", type=Path, metavar="FILE.py", help="your own network's file, if it has one")
        return sub

    run = command("run", "Run the stages, skipping what is already done.")
    run.add_argument("--select", default="*eval_report", help="assets, as Dagster selects them (default: %(default)s)")
    run.add_argument(
        "--redo", action="append", default=[], metavar="NAME", help="do a sequence or model again in those assets"
    )
    status = command("status", "Show what is done, stale, failed or left out, and the bytes still needed.")
    status.add_argument("--verify", action="store_true", help="read every output; exit with 1 if one is damaged")
    status.add_argument("--all", action="store_true", help="list each sequence and model")
    command("compare", "Set the store's kept reports side by side, with the settings that differ.")
    thresholds = command("thresholds", "Show the window counts that each fixation threshold gives. Needs no video.")
    thresholds.add_argument(
        "--at", type=float, nargs="+", default=[0.02, 0.03, 0.05, 0.07, 0.1, 0.15], metavar="METRES"
    )

    predict = command("predict", "Forecast along one recording, in world coordinates.", takes_settings=False)
    predict.add_argument(
        "recording", type=Path, metavar="RECORDING", help="a table, a VRS, or an MPS, ADT or café folder"
    )
    predict.add_argument("--out", type=Path, required=True, metavar="FILE", help="the forecasts: .parquet or .csv")
    predict.add_argument(
        "--settings", type=Path, help="a TOML file whose [source] and [intersection] say how to read it"
    )
    predict.add_argument("--video", type=Path, metavar="FILE.mp4", help="also draw the forecasts on the video")
    predict.add_argument("--rerun", type=Path, metavar="FILE.rrd", help="also write the 3D scene for Rerun")
    export = command("export", "Write a model as ONNX.", takes_settings=False)
    export.add_argument("--out", type=Path, metavar="FILE", help="default: the model's name with .onnx, in this folder")
    return parser


def _predict(arguments: argparse.Namespace) -> None:
    outputs = {".parquet or .csv": arguments.out, ".mp4": arguments.video, ".rrd": arguments.rerun}
    recording = arguments.recording.resolve()
    for endings, file in outputs.items():
        if file and file.suffix.lower() not in endings.split(" or "):
            raise UserError(f"{file}: the name must end in {endings}.")
        if file and file.exists() and file.resolve().is_relative_to(recording):
            raise UserError(f"{file} is part of the recording, and would be overwritten. Choose another name.")

    from scanpath3d.model.inference.predict import predict, write_forecasts
    from scanpath3d.model.inference.show import write_rerun, write_video

    prediction = predict(arguments.model, recording, arguments.settings, arguments.network)
    write_forecasts(prediction.forecasts, arguments.out)
    valid, count = prediction.gaze_points["valid"], prediction.forecasts["time_ns"].nunique()
    print(f"{valid.sum():,} of {len(valid):,} samples have a gaze point, in {len(prediction.fixations):,} fixations.")
    print(*(f"{key}: {note}\n" for key, note in prediction.recording.setup.notes.items()), sep="", end="")
    print(f"Wrote {count:,} forecasts to {arguments.out}")
    for write, file in ((write_video, arguments.video), (write_rerun, arguments.rerun)):
        if file:
            write(prediction, file)
            print(f"Wrote {file}")


def _dispatch(arguments: argparse.Namespace) -> None:
    from scanpath3d.pipeline.settings import load_settings

    match arguments.command:
        case "run":
            from scanpath3d.assets.run import run

            run(arguments.settings, arguments.select, redo=arguments.redo)
        case "status":
            from scanpath3d.assets.status import status

            text, damaged = status(load_settings(arguments.settings), arguments.verify, arguments.all)
            print(text)
            if damaged and arguments.verify:
                raise UserError("the store has damaged files. The next run rebuilds them.")
        case "compare":
            from scanpath3d.evaluation.report.compare import compare

            print(compare(load_settings(arguments.settings)))
        case "thresholds":
            from scanpath3d.assets.status import thresholds

            print(thresholds(load_settings(arguments.settings), arguments.at))
        case "predict":
            _predict(arguments)
        case "export":
            from scanpath3d.model.inference.export import export

            print(f"Wrote {export(arguments.model, arguments.out, arguments.network)}")


def main(argv: Sequence[str] | None = None) -> int:
    try:
        _dispatch(_parser().parse_args(argv))
    except (UserError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print(f"Error: {OUT_OF_MEMORY}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("Stopped. Finished work is kept.", file=sys.stderr)
        return 130
    return 0
