"""Write a table of acoustic features.

An interrupted run keeps what it finished, and the same command goes on from there.
"""

import argparse
import re
from functools import partial
from pathlib import Path

from emotorch.cli import options
from emotorch.cli.terminal import report_faults, say

_SETTINGS = (
    "preset",
    "streams",
    "pitch_floor_hz",
    "pitch_ceiling_hz",
    "formant_ceiling_hz",
    "denoise",
    "smoothing",
    "encoder",
)


def _shard(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)/(\d+)", text)) or int(match[1]) >= int(match[2]):
        raise argparse.ArgumentTypeError(f"must be I/N with I from 0 to N - 1, got {text}")
    return int(match[1]), int(match[2])


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help=options.PATHS)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help="a .parquet or .csv file")
    parser.add_argument(
        "--features",
        metavar="NAME",
        help="extended (default), utterance59, multilevel, whisper, a sum such as extended+whisper; "
        "or contours or frame15, with a row a frame",
    )
    parser.add_argument(
        "--streams",
        type=lambda text: [name.strip() for name in text.split(",")],
        metavar="A,B",
        help="only these contours: pitch, formants, energy, bands, mfcc, speech",
    )
    parser.add_argument("--per", choices=("syllable", "word"), help="a row for each, from `alignment` or `text`")
    parser.add_argument("--model", help="align with this model's aligner, and do not train one")
    parser.add_argument(
        "--unvoiced", choices=("zero", "missing"), default="zero", help="pitch and formants where nothing is voiced"
    )
    group = parser.add_argument_group("front end")
    group.add_argument("--preset", choices=("default", "paper"))
    for name in ("pitch_floor", "pitch_ceiling", "formant_ceiling"):
        group.add_argument(f"--{name.replace('_', '-')}", dest=f"{name}_hz", type=float, metavar="HZ")
    group.add_argument("--denoise", action=argparse.BooleanOptionalAction, help="apply the Wiener filter first")
    group.add_argument("--smoothing", type=int, metavar="FRAMES", help="odd width of the median filter; 1 is none")
    group.add_argument("--encoder", metavar="NAME", help="hub name or folder of the Whisper model")
    group = parser.add_argument_group("more than one machine")
    group.add_argument(
        "--shard", type=_shard, metavar="I/N", help="take every Nth clip from the Ith on, counted from 0"
    )
    group.add_argument("--ray", metavar="ADDRESS", help="run on this Ray cluster")
    options.add_reading(parser)
    options.add_transcript(parser)


def run(args: argparse.Namespace) -> int:
    from emotorch.data.corpora.sources import find_clips
    from emotorch.pipeline.cluster import run_on_ray
    from emotorch.pipeline.extraction import Extraction, extractor_for
    from emotorch.runtime.outputs import check_output

    clips = options.with_transcript(find_clips(args.paths, encoding=args.encoding), args)
    check_output(args.output, [*args.paths, *(clip.path for clip in clips)], (".csv", ".parquet"), parts=True)
    settings = {name: value for name in _SETTINGS if (value := getattr(args, name)) is not None}
    extractor = extractor_for(args.features, args.per, **settings)
    if (
        args.shard
        and extractor.needs_segments
        and not args.model
        and not all(clip.fields.get("alignment") for clip in clips)
    ):
        raise ValueError("each shard would train an aligner of its own: give --model, or run `emotorch align` first")
    on_ray = partial(run_on_ray, address=args.ray, device=args.device) if args.ray else None
    with options.loader(args, "Extracting") as loader:
        aligner = options.saved_aligner(args.model)
        extraction = Extraction(
            clips, extractor, loader, unvoiced=args.unvoiced, per=args.per, aligner=aligner, shard=args.shard
        )
        status, early = report_faults(extraction.faults), len(extraction.faults)
        try:
            rows = extraction.write(args.output, on_ray)
        except OSError as error:
            raise OSError(f"{args.output} is not finished: {error}. The same command goes on from here") from error
    status |= report_faults(extraction.faults[early:])
    say(f"Wrote {rows:,} rows to {args.output}." if rows else f"There are no rows, so {args.output} was not written.")
    return status
