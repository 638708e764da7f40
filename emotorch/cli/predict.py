"""Label audio with a trained model."""

import argparse
from pathlib import Path

from emotorch.cli import options
from emotorch.cli.terminal import progress_bar, report_faults, say, show_table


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
    parser.add_argument("--encoder", metavar="NAME", help="where the model's Whisper encoder is now, if it has moved")
    options.add_reading(parser)
    options.add_transcript(parser)


def run(args: argparse.Namespace) -> int:
    from emotorch.data.sources import find_clips
    from emotorch.data.storage import check_output
    from emotorch.recognizer.prediction import predict, split_at_pauses
    from emotorch.recognizer.saving import load

    loader = options.loader(args)
    recognizer = load(args.model, encoder=args.encoder).to(loader.device)
    clips = options.with_transcript(find_clips(args.paths, encoding=args.encoding), args)
    clips = (
        [clip._replace(fields={**clip.fields, "speaker": args.speaker}) for clip in clips] if args.speaker else clips
    )
    plot = args.plot or (args.output.with_suffix(".png") if args.timeline and args.output else None)
    for path, suffixes in ((args.output, (".csv", ".parquet")), (plot, (".png", ".svg"))):
        if path:
            check_output(path, [*args.paths, *(clip.path for clip in clips)], suffixes)
    if args.plot and not args.timeline:
        raise ValueError("--plot draws a timeline: add --timeline")
    if args.timeline and recognizer.extractor.needs_segments:
        raise ValueError("--timeline needs a model that takes no transcript")
    with progress_bar("Predicting") as loader.progress:
        clips, faults = split_at_pauses(clips, loader) if args.timeline else (clips, [])
        predictions = predict(recognizer, clips, loader)
    status = report_faults(faults + predictions.faults)
    if not predictions.clips:
        return status
    table = predictions.table(recognizer.classes)
    if args.output:
        from emotorch.data.tables import write_table

        write_table(args.output, table)
        say(f"Wrote {len(predictions.clips):,} rows to {args.output}.")
    else:
        cells = [
            [f"{x:.3f}" if isinstance(x, float) else x or "" for x in row] for row in zip(*table.values(), strict=True)
        ]
        show_table([list(table), *cells])
    if "synthetic" in recognizer.about:
        say(recognizer.about)
    if plot:
        from emotorch.reports.timeline import write_timeline

        write_timeline(plot, predictions, recognizer.classes)
        say(f"Drew {plot}.")
    elif args.timeline:
        say("For a plot, add -o OUT.csv or --plot FILE.png.")
    return status
