"""Rank a corpus's features and their groups.

By default groups are ranked by both forward selection and backward elimination, and single features by
information gain. It takes the overrides of `train`, such as:

  output=DIR   features=utterance59   selection=forward selection.unit=features
"""

import argparse


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "arguments", nargs="*", metavar="DATA key=value", help="a manifest or a corpus's folder, and overrides"
    )
    parser.add_argument("--cfg", action="store_true", help="print the settings and stop")


def run(args: argparse.Namespace) -> int:
    from emotorch.cli import jobs

    return jobs.single(args, jobs.select)
