"""Label audio with a trained model."""

import argparse
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from emotorch.cli import options
from emotorch.cli.terminal import report_faults, say, show_columns

if TYPE_CHECKING:
    from emotorch.data.clips import Clip


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=options.MODEL)
    parser.add_argument("paths", nargs="+", metavar="PATH", help=options.PATHS)
    parser.add_argument(
        "-o", "--output", type=Path, metavar="OUT", help="a .csv or .parquet file (default: print the table)"
    )
    parser.add_argument(
        "--timeline", action="store_true", help="split recordings at pauses, and give a row to each stretch"
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="the timeline's .png or .svg (default: OUT, as .png)")
    parser.add_argument("--speaker", metavar="NAME", help="all the clips are this speaker's, for normalize=speaker")
    parser.add_argument("--encoder", metavar="NAME", help=options.ENCODER)
    options.add_reading(parser)
    options.add_transcript(parser)


def _predict(args: argparse.Namespace, clips: "list[Clip]", plot: Path | None) -> int:
    from emotorch.recognizer.prediction import predict, split_at_pauses
    from emotorch.recognizer.saving import load

    with options.loader(args, "Predicting") as loader:
        recognizer = load(args.model, encoder=args.encoder).to(loader.device)
        if args.timeline and recognizer.extractor.needs_segments:
            raise ValueError("--timeline needs a model that takes no transcript")
        clips, faults = split_at_pauses(clips, loader) if args.timeline else (clips, [])
        predictions = predict(recognizer, clips, loader)
    status = report_faults(faults + predictions.faults)
    if not predictions.clips:
        return status
    table = predictions.table(recognizer.classes)
    if args.output:
        from emotorch.data.tables.writing import write_table

        write_table(args.output, table)
        say(f"Wrote {len(predictions.clips):,} rows to {args.output}.")
    else:
        show_columns(table)
    if "synthetic" in recognizer.about:
        say(recognizer.about)
    if plot:
        from emotorch.reports.timeline import write_timeline

        write_timeline(plot, predictions, recognizer.classes)
        say(f"Drew {plot}.")
    elif args.timeline:
        say("For a plot, add -o OUT.csv or --plot FILE.png.")
    return status


def run(args: argparse.Namespace) -> int:
    from emotorch.data.corpora.sources import find_clips
    from emotorch.runtime.outputs import check_output, claimed_file, unowned_name

    if args.plot and not args.timeline:
        raise ValueError("--plot draws a timeline: add --timeline")
    clips = options.with_transcript(find_clips(args.paths, encoding=args.encoding), args)
    if args.speaker:
        clips = [clip.having({"speaker": args.speaker}) for clip in clips]
    plot = args.plot
    if args.timeline and args.output and not plot:
        plot = unowned_name(args.output.with_suffix(".png"))
    with ExitStack() as claims:
        for path, suffixes in ((args.output, (".csv", ".parquet")), (plot, (".png", ".svg"))):
            if path:
                check_output(path, [*args.paths, *(clip.path for clip in clips)], suffixes)
                claims.enter_context(claimed_file(path))
        return _predict(args, clips, plot)
